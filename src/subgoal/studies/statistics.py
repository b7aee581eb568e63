"""Statistics over seeds, with intervals that hold for normal scores and for solved-or-failed ones.

`subgoal.intervals` says how. A `span` is the worst and the best that a seed could score, as far as
is known. Where even that has no width, nothing bounds a score, and the interval is infinite.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from subgoal.intervals import CONFIDENCE, Span, mean_interval, student, unseen_margins

SEEDS_FOR_AN_INTERVAL = 3
SEEDS_FOR_A_VERDICT = 5
_ROUNDING = 1e-6
"""Rewards are summed in single precision, so a smaller difference is none."""
_TELLING_SHARE = 1 / 3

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


def mean(values: Values, span: Span | None = None, confidence: float = CONFIDENCE) -> Estimate:
    known = _known(values)
    middle = float(known.mean()) if len(known) else math.nan
    if len(known) < SEEDS_FOR_AN_INTERVAL:
        return Estimate(middle, seeds=len(known))
    return _estimate(middle, *mean_interval(known, span, confidence), len(known))


def interquartile_mean(values: Values, span: Span | None = None) -> Estimate:
    """The mean of the middle half, which one wild seed cannot move. Its interval reaches as far
    as the mean's does, from each of the two."""
    known, whole = _known(values), mean(values, span)
    if not (count := len(known)):
        return whole
    middle = float(known[count // 4 : count - count // 4].mean())
    shift = middle - whole.value
    return Estimate(middle, whole.low + min(shift, 0), whole.high + max(shift, 0), count)


def difference(
    first: Values, second: Values | float, span: Span | None = None, confidence: float = CONFIDENCE
) -> Estimate:
    """Of the means of two independent samples, by Welch's interval; or of a mean and a number."""
    if isinstance(second, int | float):
        own = mean(first, span, confidence)
        return Estimate(own.value - second, own.low - second, own.high - second, own.seeds)
    both = _known(first), _known(second)
    seeds = min(map(len, both))
    gap = float(both[0].mean() - both[1].mean()) if seeds else math.nan
    if seeds < SEEDS_FOR_AN_INTERVAL:
        return Estimate(gap, seeds=seeds)
    # Scores far apart show what solving and failing are worth. Close ones may all be successes.
    seen = float(min(each[0] for each in both)), float(max(each[-1] for each in both))
    if span is None or seen[1] - seen[0] >= _TELLING_SHARE * (span[1] - span[0]):
        span = seen
    (first_below, first_above), (second_below, second_above) = (
        unseen_margins(each, span) for each in both
    )
    sampling = _welch(both, confidence)
    below = math.hypot(sampling, first_below, second_above)
    above = math.hypot(sampling, first_above, second_below)
    return _estimate(gap, gap - below, gap + above, seeds)


def chance_of_beating(first: Values, second: Values) -> Estimate:
    """That a seed of the first scores above a seed of the second. A draw counts half.

    It varies no more than a share of the smaller sample would, so it gets Wilson's interval.
    """
    one, other = _known(first), _known(second)
    if not (seeds := min(len(one), len(other))):
        return Estimate(math.nan)
    beaten = np.searchsorted(other, one, "left") + np.searchsorted(other, one, "right")
    share = float(beaten.mean()) / (2 * len(other))
    if seeds < SEEDS_FOR_AN_INTERVAL:
        return Estimate(share, seeds=seeds)
    pull = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / seeds
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, (centre - reach) / (1 + pull), (centre + reach) / (1 + pull), seeds)


def arrival(times: Values) -> Arrival:
    """A seed that never arrived has an infinite time, and counts as later than all others."""
    median = float(np.median(times)) if len(times) else math.inf
    return Arrival(median, int(np.isfinite(times).sum()), len(times))


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of one curve per seed, and their spread at each point, less the outer twentieths.

    Intervals from a few seeds would be so wide as to hide every curve. Scores that a seed does not
    have yet are NaN, and so is the band there.
    """
    middle, ordered, outer = curves.mean(axis=0), np.sort(curves, axis=0), len(curves) // 20
    low, high = np.where(np.isnan(middle), np.nan, ordered[[outer, -1 - outer]])
    return middle, low, high


def judge(gap: Estimate, relation: str, margin: float = 0.0, least: float = 0.0) -> Verdict:
    """Whether the first of two is `better` or `worse` by over `least`, or `ties`."""
    if gap.seeds < SEEDS_FOR_A_VERDICT:
        return "undecided"
    low, high = (-gap.high, -gap.low) if relation == "worse" else (gap.low, gap.high)
    margin = max(margin, least) + _ROUNDING
    if relation == "ties":
        holds, fails = -margin <= low and high <= margin, low > margin or high < -margin
    else:
        holds, fails = low > least + _ROUNDING, high <= margin
    return "holds" if holds else "does not hold" if fails else "undecided"


def _known(values: Values) -> np.ndarray:
    """Sorted, so that the order of the seeds cannot change even a last digit."""
    return np.sort(np.asarray(values, float)[np.isfinite(values)])


def _welch(samples: Sequence[np.ndarray], confidence: float) -> float:
    counts = np.array(list(map(len, samples)))
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    if not (total := variances.sum()):
        return 0.0
    freedom = 1 / np.sum((variances / total) ** 2 / (counts - 1))
    return student(freedom, confidence) * math.sqrt(total)


def _estimate(value: float, low: float, high: float, seeds: int) -> Estimate:
    if high - low <= 1e-12 * abs(value):
        low, high = -math.inf, math.inf
    return Estimate(value, float(low), float(high), seeds)
