"""Statistics over seeds, with 95% bootstrap intervals.

A plain percentile interval is too narrow for the five or ten seeds that studies have, so its
percentiles are moved outward as Student's t moves a normal interval (the expanded percentile
interval). The resamples are seeded, so the same data always give the same interval.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special, stats

SEEDS_FOR_AN_INTERVAL = 3
SEEDS_FOR_A_VERDICT = 5
_CONFIDENCE = 0.95
_RESAMPLES, _RESAMPLES_FOR_A_BAND = 4_000, 1_000
_NUMBERS_AT_ONCE = 4_000_000
_ROUNDING = 1e-6
"""Rewards are summed in single precision, so a smaller difference is none."""

Verdict = Literal["holds", "does not hold", "undecided"]
Values = Sequence[float] | np.ndarray


class Estimate(NamedTuple):
    """Whatever there are too few seeds for is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan
    seeds: int = 0


class Arrival(NamedTuple):
    """How long seeds took to get somewhere."""

    median: float
    """Infinite unless more than half of them arrived."""
    arrived: int
    seeds: int


def mean(values: Values) -> Estimate:
    return _estimate(np.mean, values)


def interquartile_mean(values: Values) -> Estimate:
    """The mean of the middle half, which one wild seed cannot move."""
    return _estimate(lambda sample, axis: stats.trim_mean(sample, 0.25, axis=axis), values)


def difference(first: Values, second: Values | float) -> Estimate:
    """Of the means of two independent samples, or of one mean and a number."""
    if isinstance(second, int | float):
        return mean(np.subtract(first, second))
    return _estimate(lambda one, other, axis: one.mean(axis) - other.mean(axis), first, second)


def chance_of_beating(first: Values, second: Values) -> Estimate:
    """That a seed of the first scores above a seed of the second. A draw counts half."""

    def share_of_wins(one: np.ndarray, other: np.ndarray, axis: int) -> np.ndarray:
        count = one.shape[axis]
        ranks = stats.rankdata(np.concatenate([one, other], axis), axis=axis)
        wins = ranks[..., :count].sum(axis) - count * (count + 1) / 2
        return wins / (count * other.shape[axis])

    return _estimate(share_of_wins, first, second)


def arrival(times: Values) -> Arrival:
    """A seed that never arrived has an infinite time, and counts as later than all others."""
    median = float(np.median(times)) if len(times) else math.inf
    return Arrival(median, int(np.isfinite(times).sum()), len(times))


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of one curve per seed, and its interval at each point."""
    middle = curves.mean(axis=0)
    if len(curves) < SEEDS_FOR_AN_INTERVAL:
        return middle, middle, middle
    # Scores that a seed does not have yet are NaN, and so is the mean there.
    low, high = _interval(np.mean, [np.nan_to_num(curves.T)], _RESAMPLES_FOR_A_BAND)
    return middle, low + 0 * middle, high + 0 * middle


def judge(gap: Estimate, relation: str, margin: float = 0.0) -> Verdict:
    """Whether the first of two is `better` or `worse`, or `ties`, given their difference."""
    if gap.seeds < SEEDS_FOR_A_VERDICT:
        return "undecided"
    low, high = (-gap.high, -gap.low) if relation == "worse" else (gap.low, gap.high)
    margin += _ROUNDING
    if relation == "ties":
        holds, fails = -margin <= low and high <= margin, low > margin or high < -margin
    else:
        holds, fails = low > _ROUNDING, high <= margin
    return "holds" if holds else "does not hold" if fails else "undecided"


def _estimate(statistic: Callable[..., np.ndarray], *samples: Values) -> Estimate:
    # Sorted, so that the order of the seeds cannot change an interval.
    known = [np.sort(np.asarray(sample, float)[np.isfinite(sample)]) for sample in samples]
    seeds = min(map(len, known))
    value = float(statistic(*known, axis=-1)) if seeds else math.nan
    if seeds < SEEDS_FOR_AN_INTERVAL:
        return Estimate(value, seeds=seeds)
    low, high = _interval(statistic, known, _RESAMPLES)
    return Estimate(value, float(low), float(high), seeds)


def _interval(
    statistic: Callable[..., np.ndarray], samples: Sequence[np.ndarray], resamples: int
) -> tuple[np.ndarray, np.ndarray]:
    seeds = min(sample.shape[-1] for sample in samples)
    reach = math.sqrt(seeds / (seeds - 1)) * special.stdtrit(seeds - 1, (1 + _CONFIDENCE) / 2)
    return stats.bootstrap(
        samples,
        statistic,
        n_resamples=resamples,
        batch=max(1, _NUMBERS_AT_ONCE // sum(sample.size for sample in samples)),
        vectorized=True,
        axis=-1,
        confidence_level=2 * special.ndtr(reach) - 1,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
