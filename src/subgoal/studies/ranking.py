"""Ranks the cells of each problem, and sums each one up over its seeds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.studies import statistics
from subgoal.studies.design import Measure
from subgoal.studies.scores import CellResult, by_problem, direction, span_of, untrained_score
from subgoal.studies.statistics import Arrival, Estimate, Verdict

_SHARE_OF_THE_WAY = 0.9


class Standing(NamedTuple):
    result: CellResult
    mean: Estimate
    interquartile_mean: Estimate
    threshold: float
    steps: Arrival
    seconds: Arrival
    beats_leader: Estimate | None
    """The chance that one of its seeds beats one of the leading cell's."""
    behind: Verdict | None
    """On the claim that the leading cell is better."""

    def to_dict(self) -> dict[str, Any]:
        return {
            name: value._asdict() if isinstance(value, Estimate | Arrival) else value
            for name, value in self._asdict().items()
            if name != "result"
        }


def rank(results: Sequence[CellResult], metric: str, measure: Measure) -> dict[str, list[Standing]]:
    problems = by_problem(results).items()
    return {name: _rank_problem(rivals, metric, measure) for name, rivals in problems}


def _rank_problem(rivals: Sequence[CellResult], metric: str, measure: Measure) -> list[Standing]:
    sign = direction(metric)
    scores = [result.scores(metric, measure) for result in rivals]
    span = span_of(rivals, metric, measure)
    means = [statistics.mean(own, span) for own in scores]
    # NaN sorts last, where a cell with no finished seed belongs.
    order = np.argsort([-sign * mean.value for mean in means], kind="stable").tolist()
    leader = sign * scores[order[0]]
    usual_threshold = _most_of_the_way(rivals, metric, means[order[0]].value)

    def standing(index: int) -> Standing:
        result, own = rivals[index], sign * scores[index]
        threshold = usual_threshold if result.cell.threshold is None else result.cell.threshold
        times = [s.first_reach(metric, measure, threshold, sign) for s in result.seeds_with(metric)]
        follows, gap = (
            index != order[0],
            statistics.difference(scores[order[0]], scores[index], span),
        )
        return Standing(
            result,
            means[index],
            statistics.interquartile_mean(scores[index], span),
            threshold,
            steps=statistics.arrival([steps for steps, _ in times]),
            seconds=statistics.arrival([seconds for _, seconds in times]),
            beats_leader=statistics.chance_of_beating(own, leader) if follows else None,
            behind=statistics.judge(gap, "better" if sign > 0 else "worse") if follows else None,
        )

    return list(map(standing, order))


def _most_of_the_way(rivals: Sequence[CellResult], metric: str, best: float) -> float:
    """From the score of the first episodes of training to the best cell's, in three digits."""
    start = untrained_score(rivals, metric)
    return float(f"{start + _SHARE_OF_THE_WAY * (best - start):.3g}")
