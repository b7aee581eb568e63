"""A finished run, cut down to what statistics and figures need.

A study keeps one in each run folder. It marks the run as finished, and spares a resumed study
and its report from reading millions of episodes again.
"""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from subgoal.runs.curve import moving_average
from subgoal.runs.run import Run
from subgoal.studies.design import Measure
from subgoal.training.evaluation import SeedResult

DIGEST = "digest.json"
MARKS = 200
"""Points spread evenly over the budget, at which training is summed up."""
LEARNING_MARKS = 40
WINDOW = 100
GREEDY_METRICS = ("return", "success")

Numbers = list[float]


class SeedDigest(msgspec.Struct):
    result: SeedResult
    episodes: list[int]
    """Ended by each mark. `steps`, `seconds`, `totals` and `recent` are by mark too."""
    steps: Numbers
    seconds: Numbers
    totals: dict[str, Numbers]
    recent: dict[str, Numbers]
    """The moving average over `window` episodes."""
    window: int
    greedy: dict[str, Numbers]
    """The short evaluations: their steps, episodes, seconds and scores."""
    learning: dict[int, dict[str, Numbers]] = {}
    """By level, each column of `learning.csv` at `LEARNING_MARKS` points."""

    def score(self, metric: str, measure: Measure, unit: str, share: float, at: float) -> float:
        """After `share` of the budget, which is `at` of `unit`. NaN if there is none."""
        if measure == "greedy":
            if share == 1:
                return self._final(metric)
            scores = zip(self.greedy[unit], self.greedy.get(metric, []), strict=False)
            return next((score for position, score in scores if position >= at), math.nan)
        end = max(1, round(share * MARKS))
        start = round(0.9 * end) if measure == "last tenth" else 0
        counts, totals = [0, *self.episodes], [0.0, *self.totals[metric]]
        if count := counts[end] - counts[start]:
            return (totals[end] - totals[start]) / count
        # No episode ended in that stretch, so the latest ones before it stand in.
        return self.recent[metric][end - 1] if counts[end] else math.nan

    def _final(self, metric: str) -> float:
        final = self.result.mean_return if metric == "return" else self.result.success
        return math.nan if final is None else final

    def training_curve(self, metric: str) -> np.ndarray:
        return np.where(np.array(self.episodes) > 0, self.recent[metric], np.nan)

    def greedy_curve(self, metric: str, unit: str, positions: np.ndarray) -> np.ndarray:
        """Between evaluations, it is interpolated."""
        if not self.greedy.get(metric):
            return np.full(len(positions), np.nan)
        return np.interp(positions, self.greedy[unit], self.greedy[metric])

    def first_reach(
        self, metric: str, measure: Measure, threshold: float, sign: int
    ) -> tuple[float, float]:
        """The steps and seconds until the score first got to the threshold, or infinity."""
        steps, seconds = self.steps, self.seconds
        scores = np.where(np.array(self.episodes) >= self.window, self.recent[metric], np.nan)
        if measure == "greedy":
            # The final evaluation counts too: there may have been no others.
            steps = [*self.greedy["steps"], self.result.steps]
            seconds = [*self.greedy["seconds"], self.seconds[-1]]
            scores = np.array([*self.greedy.get(metric, []), self._final(metric)])
        there = np.flatnonzero(sign * scores >= sign * threshold)
        return (steps[there[0]], seconds[there[0]]) if len(there) else (math.inf, math.inf)


class Request(msgspec.Struct):
    """What may change without making it another run. A change has the run taken up again."""

    unit: str
    budget: int
    metrics: list[str]
    run_settings: dict[str, Any]


class Digest(msgspec.Struct):
    request: Request
    parameters: int
    seconds: float
    versions: dict[str, str]
    seeds: list[SeedDigest]


def make_digest(run: Run, request: Request) -> Digest:
    summary = run.summary
    tables = (
        run.metrics(["steps", *request.metrics]),
        run.evaluations(),
        run.timing(),
        run.learning_metrics(),
    )
    seeds = [
        _digest_seed(result, request, *(_rows_of(result.seed, table) for table in tables))
        for result in summary.seeds
    ]
    return Digest(request, run.parameters, summary.seconds, run.manifest.versions, seeds)


def read_digest(folder: Path) -> Digest | None:
    """None if it is missing or damaged: running the study again makes it anew."""
    try:
        return msgspec.json.decode((folder / DIGEST).read_bytes(), type=Digest)
    except OSError, msgspec.MsgspecError:
        return None


def _rows_of(seed: int, table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    rows = slice(*np.searchsorted(table["seed"], [seed, seed + 1]))
    return {name: column[rows] for name, column in table.items()}


def _digest_seed(
    result: SeedResult,
    request: Request,
    metrics: dict[str, np.ndarray],
    evaluations: dict[str, np.ndarray],
    timing: dict[str, np.ndarray],
    learning: dict[str, np.ndarray],
) -> SeedDigest:
    ended_at = metrics["steps"]
    marks = np.arange(1, MARKS + 1) * request.budget / MARKS
    positions = ended_at if request.unit == "steps" else np.arange(len(ended_at)) + 1
    counts = np.searchsorted(positions, marks, side="right")
    # Training stops at the first update past the budget, and those episodes count too.
    counts[-1] = len(ended_at)
    window = int(np.clip(len(ended_at) // 10, 1, WINDOW))

    def at_marks(values: np.ndarray) -> Numbers:
        return np.append(0.0, values)[counts].round(6).tolist()

    def seconds_at(steps: Sequence[float] | np.ndarray) -> Numbers:
        return np.interp(steps, timing["steps"], timing["seconds"]).round(3).tolist()

    names = [name for name in request.metrics if name in metrics]
    greedy = {
        name: column.tolist()
        for name, column in evaluations.items()
        if name != "seed" and np.isfinite(column).all()
    }
    return SeedDigest(
        result=result,
        episodes=counts.tolist(),
        steps=at_marks(ended_at),
        seconds=seconds_at(at_marks(ended_at)),
        totals={name: at_marks(np.cumsum(metrics[name])) for name in names},
        recent={name: at_marks(moving_average(metrics[name], window)) for name in names},
        window=window,
        greedy=greedy | {"seconds": seconds_at(evaluations["steps"])},
        learning=_digest_learning(learning, request),
    )


def _digest_learning(
    table: dict[str, np.ndarray], request: Request
) -> dict[int, dict[str, Numbers]]:
    marks = np.arange(1, LEARNING_MARKS + 1) * request.budget / LEARNING_MARKS
    found: dict[int, dict[str, Numbers]] = {}
    for level, name in itertools.product(np.unique(table["level"]).tolist(), list(table)[5:]):
        if (known := (table["level"] == level) & np.isfinite(table[name])).any():
            curve = np.interp(marks, table[request.unit][known], table[name][known])
            found.setdefault(level, {})[name] = [float(f"{value:.4g}") for value in curve]
    return found
