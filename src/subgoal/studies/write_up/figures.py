"""Chooses the curves of a report, so that a figure stays readable however large the study is."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from subgoal.reports.curves import COLOURS, Curve, Panel, draw_panels
from subgoal.runs.document import Picture
from subgoal.studies.claims import describe_metric
from subgoal.studies.digest import GREEDY_METRICS, MARKS
from subgoal.studies.findings import Study
from subgoal.studies.scores import CellResult
from subgoal.studies.statistics import band

_MOST_PANELS = 12

Tracer = Callable[[CellResult, str], tuple[np.ndarray, np.ndarray]]
"""Gives a cell's positions, and one curve of a metric for each seed."""


class _Layout(NamedTuple):
    panels: dict[str, dict[str, CellResult]]
    """By title, then by the curve's name."""
    legend: list[str]
    left_out: int


def figures(study: Study) -> list[Picture]:
    layout, design = lay_out(study), study.design
    shown = [result for panel in layout.panels.values() for result in panel.values()]
    windows = [seed.window for result in shown for seed in result.seeds]
    if not windows:
        return []
    window = " to ".join(map(str, sorted({min(windows), max(windows)})))
    ending = "Lines are means over seeds, and bands hold 90% of the seeds or more."
    if layout.left_out:
        ending += f" Only the best are drawn; {layout.left_out:,} more cells are in the tables."
    pictures = []
    for metric in dict.fromkeys([design.metric, *design.curves]):
        what = f"Training {describe_metric(metric)}, as a moving average of {window} episodes."
        pictures.append(_figure(layout, "training", metric, f"{what} {ending}", _training))
    metric = design.metric if design.metric in GREEDY_METRICS else "return"
    what = f"Greedy {metric}, in short evaluations during training."
    pictures.append(_figure(layout, "greedy", metric, f"{what} {ending}", _greedy))
    return list(filter(None, pictures))


def lay_out(study: Study) -> _Layout:
    panels: dict[str, dict[str, CellResult]] = defaultdict(dict)
    names, places = {}, defaultdict(list)
    for result in study.cells:
        cell = result.cell
        titled = [
            key for key in cell.place if key.split(".")[0] == "task" or key in study.design.panels
        ]
        names[cell.folder] = (
            cell.label([key for key in cell.place if key not in titled]) or cell.agent
        )
        panels[cell.label(titled)][names[cell.folder]] = result
    for standings in study.standings.values():
        for place, standing in enumerate(standings):
            places[names[standing.result.cell.folder]].append(place)
    best = sorted(places, key=lambda name: np.mean(places[name]))[: len(COLOURS)]
    legend = [name for name in dict.fromkeys(names.values()) if name in best]
    kept = {
        title: {name: panel[name] for name in legend if name in panel}
        for title, panel in list(panels.items())[:_MOST_PANELS]
    }
    return _Layout(kept, legend, len(study.cells) - sum(map(len, kept.values())))


def _figure(layout: _Layout, kind: str, metric: str, caption: str, trace: Tracer) -> Picture | None:
    panels = []
    for title, results in layout.panels.items():
        for unit in dict.fromkeys(result.cell.unit for result in results.values()):
            some = {
                n: r for n, r in results.items() if r.cell.unit == unit and r.seeds_with(metric)
            }
            traced = {name: trace(result, metric) for name, result in some.items()}
            curves = [
                Curve(name, at, *band(each)) for name, (at, each) in traced.items() if len(at)
            ]
            exact = [result.cell.exact for result in some.values()]
            if curves:
                agreed = metric == "return" and all(each == exact[0] for each in exact)
                panels.append(Panel(title, unit, curves, exact[0] if agreed else {}))
    if not panels:
        return None
    name = re.sub(r"\W+", "-", f"{kind}-{metric}")
    return draw_panels(name, caption, f"{kind} {describe_metric(metric)}", panels, layout.legend)


def _training(result: CellResult, metric: str) -> tuple[np.ndarray, np.ndarray]:
    positions = np.arange(1, MARKS + 1) * result.cell.budget / MARKS
    return positions, np.array([seed.training_curve(metric) for seed in result.seeds_with(metric)])


def _greedy(result: CellResult, metric: str) -> tuple[np.ndarray, np.ndarray]:
    cell, seeds = result.cell, result.seeds_with(metric)
    stages = min(cell.resolved["run.evaluations"], MARKS)
    positions = np.arange(1, stages + 1) * cell.budget / max(stages, 1)
    return positions, np.array([seed.greedy_curve(metric, cell.unit, positions) for seed in seeds])
