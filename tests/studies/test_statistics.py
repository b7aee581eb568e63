import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from subgoal.studies import statistics
from subgoal.studies.statistics import Estimate, judge

samples = st.lists(st.integers(-5, 5), min_size=1, max_size=8)


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert statistics.interquartile_mean([-100, 1, 2, 3, 4, 5, 6, 1000]).value == 3.5


@given(samples, samples)
def test_the_chance_of_beating_is_the_share_of_pairs_won_with_draws_as_half(first, second):
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(first, second)]
    assert statistics.chance_of_beating(first, second).value == pytest.approx(np.mean(wins))


@given(samples.filter(lambda values: len(values) >= 3), st.randoms())
def test_an_interval_holds_its_mean_whatever_the_order_of_seeds(values, random):
    estimate = statistics.mean(values)
    assert estimate.low < estimate.value < estimate.high
    assert statistics.mean(random.sample(values, len(values))) == estimate


def test_with_many_seeds_the_interval_is_nearly_students():
    values = np.random.default_rng(1).normal(size=600)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.mean(values)[1:3] == pytest.approx(expected, abs=0.002)


def test_five_successes_leave_room_for_as_many_failures_as_the_exact_bound():
    exact = stats.binomtest(5, 5, alternative="greater").proportion_ci()
    assert statistics.mean([1] * 5, span=(0, 1))[1:3] == pytest.approx(exact)
    assert statistics.mean([1] * 5)[1:3] == (-math.inf, math.inf)


def test_equal_agents_with_five_seeds_are_seldom_called_different():
    pairs = np.random.default_rng(0).normal(size=(400, 2, 5))
    verdicts = [judge(statistics.difference(*pair), "better") for pair in pairs]
    assert verdicts.count("holds") / len(verdicts) < 0.05


def test_a_band_is_the_spread_of_the_seeds_and_has_gaps_where_one_has_no_score():
    curves = np.array([[math.nan, 1, 0], [0, 1, 3], [0, 1, 6]])
    np.testing.assert_equal(
        np.transpose(statistics.band(curves)), [[math.nan] * 3, [1, 1, 1], [3, 0, 6]]
    )
    assert np.ravel(statistics.band(np.arange(100)[:, None])).tolist() == [49.5, 5, 94]


def test_seeds_that_never_arrive_count_as_the_slowest():
    assert statistics.arrival([10, 20, 30, math.inf, math.inf]) == (30, 3, 5)
    assert statistics.arrival([10, 20, math.inf, math.inf, math.inf]) == (math.inf, 2, 5)


@pytest.mark.parametrize(
    ("low", "high", "better", "ties", "worse"),
    [
        (0.2, 0.5, "holds", "does not hold", "does not hold"),
        (-0.05, 0.05, "does not hold", "holds", "does not hold"),
        (-0.05, 0.5, "undecided", "undecided", "does not hold"),
        (-0.5, 0.5, "undecided", "undecided", "undecided"),
        (-0.5, -0.05, "does not hold", "undecided", "holds"),
    ],
)
def test_a_verdict_follows_from_the_interval_and_the_margin(low, high, better, ties, worse):
    gap = Estimate((low + high) / 2, low, high, seeds=5)
    assert [judge(gap, word, 0.1) for word in ("better", "ties", "worse")] == [better, ties, worse]


def test_too_few_seeds_decide_nothing_however_wide_the_gap():
    assert judge(statistics.difference([9, 9, 9, 9], [0] * 10), "better") == "undecided"
    assert math.isnan(statistics.mean([1, 2]).low)
