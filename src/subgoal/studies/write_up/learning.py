"""A report's account of the learners: losses, entropy, gradient norms and schedules."""

import numpy as np

from subgoal.reports.curves import Curve, Panel, draw_panels
from subgoal.runs.document import Picture, Table
from subgoal.studies.digest import LEARNING_MARKS
from subgoal.studies.findings import Study
from subgoal.studies.scores import CellResult
from subgoal.studies.statistics import band
from subgoal.studies.write_up.figures import lay_out


def _curves(result: CellResult) -> dict[int, dict[str, np.ndarray]]:
    """By level and metric, a curve for each seed that has one."""
    found: dict[int, dict[str, list[list[float]]]] = {}
    for seed in result.seeds:
        for level, metrics in seed.learning.items():
            for name, curve in metrics.items():
                found.setdefault(level, {}).setdefault(name, []).append(curve)
    return {
        level: {n: np.array(each) for n, each in found[level].items()} for level in sorted(found)
    }


def learning_table(study: Study) -> Table:
    last_tenth = [
        (
            result.cell,
            level,
            {
                name: float(each[:, -LEARNING_MARKS // 10 :].mean())
                for name, each in metrics.items()
            },
        )
        for result in study.cells
        for level, metrics in _curves(result).items()
    ]
    names = list(dict.fromkeys(name for *_, means in last_tenth for name in means))
    rows = [
        (cell.problem, cell.entrant, level, *map(means.get, names))
        for cell, level, means in last_tenth
    ]
    caption = "Means over seeds, in the last tenth of training. The controller is level 1."
    return Table(
        "learning", caption, ("task", "agent", "level", *(n.replace("_", " ") for n in names)), rows
    )


def learning_figures(study: Study) -> list[Picture]:
    """One for each level, on the first task. A metric that never changes is left to the table."""
    layout, pictures = lay_out(study), []
    title, results = next(iter(layout.panels.items()))
    curves = {name: _curves(result) for name, result in results.items()}
    for level in sorted({level for each in curves.values() for level in each}):
        panels: dict[tuple[str, str], list[Curve]] = {}
        for name, result in results.items():
            marks = np.arange(1, LEARNING_MARKS + 1) * result.cell.budget / LEARNING_MARKS
            for metric, seeds in curves[name].get(level, {}).items():
                panels.setdefault((metric.replace("_", " "), result.cell.unit), []).append(
                    Curve(name, marks, *band(seeds))
                )
        changing = [
            Panel(*key, drawn)
            for key, drawn in panels.items()
            if any(np.ptp(each.middle) for each in drawn)
        ]
        caption = f"The updates of level {level} on {title}. Lines are means over seeds."
        if changing:
            pictures.append(
                draw_panels(f"learning-level-{level}", caption, "", changing, layout.legend)
            )
    return pictures
