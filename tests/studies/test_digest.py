import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from studies import made_up


@given(st.integers(1, 150), st.integers(0, 99), st.sampled_from(["steps", "episodes"]))
def test_scores_are_the_plain_means_of_the_episodes(tens, seed, unit):
    returns = np.random.default_rng(seed).normal(size=(2, 10 * tens))
    found = made_up.digest(returns, unit).seeds[1]
    for measure, episodes in {"last tenth": tens, "whole training": 10 * tens}.items():
        score = found.score("return", measure, unit, share=1, at=0)
        assert score == pytest.approx(returns[1, -episodes:].mean(), abs=1e-5)
    assert found.training_curve("return")[-1] == pytest.approx(
        returns[1, -min(tens, 100) :].mean(), abs=1e-5
    )


def test_a_score_partway_knows_nothing_of_later_episodes():
    (found,) = made_up.digest([np.arange(1000) + 1]).seeds
    assert found.score("return", "last tenth", "episodes", share=0.2, at=200) == 190.5
    assert found.score("return", "greedy", "episodes", share=0.2, at=200) == 200


def test_a_threshold_is_reached_by_a_full_window_and_not_by_a_lucky_start():
    (found,) = made_up.digest([[1] * 10 + [0] * 490 + [1] * 500]).seeds
    assert found.first_reach("return", "last tenth", 0.5, 1) == (550 * made_up.MOVES,) * 2
    assert found.first_reach("return", "greedy", 0.5, 1) == (600 * made_up.MOVES,) * 2
    assert found.first_reach("return", "greedy", 2.0, 1) == (math.inf, math.inf)
