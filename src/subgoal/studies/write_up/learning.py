"""A report's account of the learners: losses, entropy, gradient norms and schedules."""

from collections import defaultdict

import numpy as np

from subgoal.reports.curves import Curve, Panel, draw_panels
from subgoal.runs.document import Picture, Table
from subgoal.studies.digest import LEARNING_MARKS, Numbers
from subgoal.studies.findings import Study
from subgoal.studies.scores import CellResult
from subgoal.studies.statistics import band
from subgoal.studies.write_up.figures import lay_out


def _curves(result: CellResult) -> dict[int, dict[str, list[Numbers]]]:
    """By level and metric, a curve for each seed that has one."""
    found: dict[int, dict[str, list[Numbers]]] = {}
    for seed in result.seeds:
        for level, metrics in seed.learning.items():
            for name, curve in metrics.items():
                found.setdefault(level, {}).setdefault(name.replace("_", " "), []).append(curve)
    return dict(sorted(found.items()))


def learning_table(study: Study) -> Table:
    found, tenth = [], LEARNING_MARKS // 10
    for result in study.cells:
        for level, metrics in _curves(result).items():
            means = {name: float(np.array(metrics[name])[:, -tenth:].mean()) for name in metrics}
            found.append(((result.cell.problem, result.cell.entrant, level), means))
    names = list(dict.fromkeys(name for _, means in found for name in means))
    rows = [(*place, *map(means.get, names)) for place, means in found]
    caption = "Means over seeds, in the last tenth of training. The controller is level 1."
    return Table("learning", caption, ("task", "agent", "level", *names), rows)


def learning_figures(study: Study) -> list[Picture]:
    """One for each level, on the first task. A metric that never changes is left to the table."""
    layout, pictures = lay_out(study), []
    title, results = next(iter(layout.panels.items()))
    by_level: dict[int, dict[tuple[str, str], list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for name, result in results.items():
        marks = np.arange(1, LEARNING_MARKS + 1) * result.cell.budget / LEARNING_MARKS
        for level, metrics in _curves(result).items():
            for metric, seeds in metrics.items():
                curve = Curve(name, marks, *band(np.array(seeds)))
                by_level[level][metric, result.cell.unit].append(curve)
    for level, drawn in sorted(by_level.items()):
        changing = [key for key in drawn if any(np.ptp(curve.middle) for curve in drawn[key])]
        name = f"learning-level-{level}"
        caption = f"The updates of level {level} on {title}. Lines are means over seeds."
        if panels := [Panel(*key, drawn[key]) for key in changing]:
            pictures.append(draw_panels(name, caption, "", panels, layout.legend))
    return pictures
