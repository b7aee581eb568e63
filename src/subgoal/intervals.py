"""The interval of a mean, for few samples that may not be normal.

Student's interval has no width when samples agree, though five successes in a row leave room for
a 45% chance of failing. So each side also allows for an outcome that has not been seen.
"""

import math
from statistics import NormalDist

import numpy as np

CONFIDENCE = 0.95
_NEARLY_NORMAL = 60

Span = tuple[float, float]
"""The worst and the best score that are known to be possible."""


def student(freedom: float, confidence: float = CONFIDENCE) -> float:
    """The point of Student's t that leaves `confidence` between it and its negative."""
    if freedom >= _NEARLY_NORMAL:
        # This spares most evaluations importing SciPy.
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        return z + (z**3 + z) / (4 * freedom)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + confidence) / 2))


def unseen_margins(samples: np.ndarray, span: Span | None) -> tuple[float, float]:
    """How far the mean could lie below and above that of the samples, if an outcome at an end of
    the span were as likely as it can be without having turned up."""
    chance, middle = 1 - (1 - CONFIDENCE) ** (1 / len(samples)), samples.mean()
    worst, best = span or (math.inf, -math.inf)
    worst, best = min(worst, samples.min()), max(best, samples.max())
    return chance * (middle - worst), chance * (best - middle)


def mean_interval(
    samples: np.ndarray, span: Span | None = None, confidence: float = CONFIDENCE
) -> tuple[float, float]:
    """Of two samples or more."""
    count, middle = len(samples), samples.mean()
    sampling = student(count - 1, confidence) * samples.std(ddof=1) / math.sqrt(count)
    below, above = unseen_margins(samples, span)
    return middle - np.hypot(sampling, below), middle + np.hypot(sampling, above)
