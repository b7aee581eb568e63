"""Simulated studies, in which the true figures are known."""

import numpy as np
import pytest
from scipy import stats

from subgoal.studies import statistics

STUDIES = 1000
pytestmark = pytest.mark.parametrize("seeds", [5, 10])


def normal(mean, deviation):
    return lambda rng, size: rng.normal(mean, deviation, size)


def solving(rate, noise=0.0):
    """A seed that fails scores 0, as untrained play does, and one that solves scores about 1."""
    return lambda rng, size: (rng.random(size) < rate) * rng.normal(1, noise, size)


SCORES = {
    "normal": normal(0, 1),
    "narrow normal": normal(0.5, 0.01),
    **{f"solves {rate:.0%}": solving(rate) for rate in (0.05, 0.2, 0.5, 0.8, 0.95, 1)},
    **{f"solves {rate:.0%}, roughly": solving(rate, 0.02) for rate in (0.2, 0.5, 0.8, 0.95, 1)},
}
PAIRS = [
    ("normal", "normal"),
    ("normal", "narrow normal"),
    ("solves 50%", "solves 50%"),
    ("solves 80%", "solves 20%"),
    ("solves 100%", "solves 80%"),
    ("solves 100%", "solves 50%"),
    ("solves 95%", "solves 5%"),
    ("solves 100%, roughly", "solves 80%, roughly"),
    ("solves 80%, roughly", "solves 20%, roughly"),
]


def simulate(names, seeds):
    """Each study's samples, with the span that it would know; and a huge sample of each score."""
    rng = np.random.default_rng(2027)
    drawn = np.stack([SCORES[name](rng, (STUDIES, seeds)) for name in names], axis=1)
    studies = [(*each, (min(0, each.min()), max(0, each.max()))) for each in drawn]
    return studies, [SCORES[name](rng, 200_000) for name in names]


def coverage(estimates, truth):
    return np.mean([each.low - 1e-9 <= truth <= each.high + 1e-9 for each in estimates])


@pytest.mark.parametrize("name", SCORES)
def test_the_intervals_of_one_agent_cover(name, seeds):
    studies, (population,) = simulate([name], seeds)
    assert coverage((statistics.mean(*each) for each in studies), population.mean()) >= 0.9
    middles = (statistics.interquartile_mean(*each) for each in studies)
    assert coverage(middles, stats.trim_mean(population, 0.25)) >= 0.9


@pytest.mark.parametrize("names", PAIRS, ids=str)
def test_the_intervals_of_a_comparison_cover(names, seeds):
    studies, (first, second) = simulate(names, seeds)
    gaps = (statistics.difference(*each) for each in studies)
    assert coverage(gaps, first.mean() - second.mean()) >= 0.9
    chances = (statistics.chance_of_beating(*each[:2]) for each in studies)
    assert coverage(chances, np.mean((first > second) + (first == second) / 2)) >= 0.9


def test_an_agent_that_fails_one_time_in_five_seldom_ties_with_one_that_never_does(seeds):
    studies, _ = simulate(["solves 100%", "solves 80%"], seeds)
    verdicts = [statistics.judge(statistics.difference(*each), "ties", 0.1) for each in studies]
    assert verdicts.count("holds") <= 0.05 * STUDIES
