"""A cell with the seeds that have finished, and their scores."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from subgoal.intervals import Span
from subgoal.studies.cells import Cell
from subgoal.studies.design import Measure
from subgoal.studies.digest import Digest, SeedDigest


def direction(metric: str) -> int:
    """1 where more is better, and -1 where less is."""
    return -1 if metric == "length" else 1


@dataclass(frozen=True)
class CellResult:
    cell: Cell
    runs: dict[Path, Digest]
    """The finished run folders that hold its seeds."""

    @property
    def seeds(self) -> list[SeedDigest]:
        found = [seed for digest in self.runs.values() for seed in digest.seeds]
        wanted = [seed for seed in found if seed.result.seed in self.cell.seed_range]
        return sorted(wanted, key=lambda seed: seed.result.seed)

    @property
    def parameters(self) -> int | None:
        return next((digest.parameters for digest in self.runs.values()), None)

    def seeds_with(self, metric: str) -> list[SeedDigest]:
        """A flat agent has no intrinsic reward, for one."""
        return [seed for seed in self.seeds if metric in seed.totals]

    def scores(
        self, metric: str = "return", measure: Measure = "greedy", by: int | None = None
    ) -> np.ndarray:
        """One for each seed, after `by` steps or episodes; by default at the end of training."""
        cell, seeds = self.cell, self.seeds_with(metric)
        if (position := by or cell.budget) > cell.budget:
            return np.full(len(seeds), math.nan)
        share = position / cell.budget
        return np.array([seed.score(metric, measure, cell.unit, share, position) for seed in seeds])

    def to_dict(self) -> dict[str, Any]:
        cell = self.cell
        return {
            "task": cell.task,
            "agent": cell.agent,
            "variant": cell.place.get("variant"),
            "settings": cell.settings,
            "parameters": self.parameters,
            "runs": list(map(str, self.runs)),
            "seeds": [seed.result for seed in self.seeds],
        }


def span_of(
    results: Sequence[CellResult], metric: str, measure: Measure, by: int | None = None
) -> Span | None:
    """What a seed could score on a problem: from untrained play to the best of any cell."""
    if metric == "success":
        return 0.0, 1.0
    scores = [score for result in results for score in result.scores(metric, measure, by)]
    known = [score for score in (*scores, untrained_score(results, metric)) if math.isfinite(score)]
    return (float(min(known)), float(max(known))) if known else None


def untrained_score(results: Sequence[CellResult], metric: str) -> float:
    """That of the first episodes of training."""
    curves = [seed.training_curve(metric) for each in results for seed in each.seeds_with(metric)]
    starts = [curve[np.isfinite(curve)][0] for curve in curves if np.isfinite(curve).any()]
    return float(np.mean(starts)) if starts else math.nan


def by_problem(results: Sequence[CellResult]) -> dict[str, list[CellResult]]:
    problems = defaultdict(list)
    for result in results:
        problems[result.cell.problem].append(result)
    return dict(problems)
