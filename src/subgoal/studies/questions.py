"""Checks that what a study asks can be answered from what its cells will record."""

from collections.abc import Sequence

from subgoal.agents.statistics import columns
from subgoal.errors import UsageError, unknown
from subgoal.studies.cells import Cell
from subgoal.studies.checking import Resolver, recorded_metrics
from subgoal.studies.claims import pairs
from subgoal.studies.design import Design, Measure
from subgoal.studies.digest import GREEDY_METRICS


def check_questions(design: Design, cells: Sequence[Cell], resolver: Resolver) -> None:
    def check_metric(key: str, metric: str, measure: Measure, cell: Cell) -> None:
        if metric not in cell.metrics:
            spec = resolver.spec(cell)
            known = recorded_metrics(spec, columns(spec))
            raise unknown(f"{key} on {cell.task}:", metric, known)
        if measure == "greedy" and metric not in GREEDY_METRICS:
            raise UsageError(
                f"{key} is {metric!r}, and greedy evaluation records only return and success. "
                'Add measure = "last tenth".'
            )

    for cell in cells:
        check_metric("metric", design.metric, design.measure, cell)
        for metric in design.curves:
            check_metric("curves", metric, "whole training", cell)
    keys = dict.fromkeys(key for cell in cells for key in cell.place)
    for key in design.panels:
        if key not in keys:
            raise unknown("key in panels:", key, keys)
    for number, claim in enumerate(design.claims):
        name, measure = f"claims[{number}]", claim.measure or design.measure
        for first, second in pairs(claim, cells, name):
            metric = claim.metric or design.metric
            check_metric(f"{name}.metric", metric, measure, first)
            if isinstance(second, Cell):
                check_metric(f"{name}.than_metric", claim.than_metric or metric, measure, second)
