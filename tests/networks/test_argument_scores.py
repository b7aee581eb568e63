"""Scores of arguments, beside a search of the whole space."""

import itertools

import jax
import numpy as np
import pytest
from gymnasium import spaces
from with_arguments import FIELD, dials

from subgoal import Goal
from subgoal.learners.repertoire import Repertoire, slot_of
from subgoal.networks.argument_scores import ArgumentScores
from subgoal.tasks.arguments import Achieved
from subgoal.tasks.inference import infer_spec


def space_of(space, within=None):
    return Goal("g", space=space, achieved="a", within=within).argument


@pytest.mark.parametrize("seed", range(3))
def test_the_shortlist_is_the_best_of_all_combinations(seed):
    scores = ArgumentScores(space_of(spaces.MultiDiscrete([4, 9, 3], start=[1, 0, -5])), 0)
    outputs = np.random.default_rng(seed).normal(size=scores.outputs).astype("float32")
    every = list(itertools.product(range(1, 5), range(9), range(-5, -2)))
    totals = {(a, b, c): outputs[a - 1] + outputs[4 + b] + outputs[18 + c] for a, b, c in every}
    listed = scores.shortlist(outputs, np.zeros((0, 3)), most=6)
    assert list(map(tuple, listed.tolist())) == sorted(every, key=totals.get, reverse=True)[:6]
    assert np.allclose(scores(outputs, None, np.float32(every)), list(totals.values()), atol=1e-5)


def test_a_pointer_is_listed_inside_the_space_and_scores_only_near_itself():
    scores = ArgumentScores(space_of(FIELD, within=1), pointers=2)
    outputs, pointers = np.zeros(scores.outputs, "float32"), np.float32([[3, 104], [-7, 500]])
    outputs[0] = 2
    listed = np.asarray(scores.shortlist(outputs, pointers, most=8))
    assert listed[:2].tolist() == [[3, 104], [0, 110]]
    assert all(map(FIELD.contains, listed))
    found = scores(outputs, pointers, np.float32([[3, 104], [3, 105], [9, 109]]))
    assert np.allclose(found, [2, 2 * np.exp(-0.5), 0], atol=1e-6)


def test_each_of_a_thousand_arguments_has_a_slot_of_its_own():
    every = np.float32(list(itertools.product(range(10), range(-50, 50))))
    space = space_of(spaces.MultiDiscrete([10, 100], start=[0, -50]))
    assert len({*slot_of(space, every).tolist()}) == 1000


def test_the_repertoire_draws_evenly_from_what_has_held():
    task = infer_spec(dials()).spec
    arguments = np.float32([[0, 10]] * 5 + [[2, 11], [1, 12]])[:, None]
    holds = np.array([True] * 6 + [False])[:, None]
    repertoire = jax.device_put(Repertoire.empty(task)).after(task, Achieved(arguments, holds))
    drawn = repertoire.draw(0, np.float32([0.1, 0.4, 0.6, 0.9]))
    assert drawn.tolist() == [[0, 10], [0, 10], [2, 11], [2, 11]]
    assert repertoire.knows(0, task.arguments[0], arguments[4:, 0]).tolist() == [True, True, False]
