"""A trace replayed toward other arguments, beside numbers worked out by hand."""

import jax
import numpy as np
import pytest
from with_arguments import dials, field

from subgoal.agents.spec import AgentSpec
from subgoal.learners.batch import relabel
from subgoal.learners.hindsight import Wanted, toward
from subgoal.learners.repertoire import Repertoire
from subgoal.learners.transition import zero_transition
from subgoal.networks.trees import zeros_like
from subgoal.runs.plan import make_plan


def replayed(task, achieved, wanted, terminated=False, known=True):
    """Arrivals, discounts and the loss mask, by step, for the one argument. γ is 0.9."""
    plan = make_plan(task, "rh-q")
    spec = AgentSpec(plan.settings, plan.manifest.spec).levels[0].spec
    trace = zeros_like(zero_transition(spec, None, 1), len(achieved), 1)
    trace.achieved.arguments[:, 0, 0], trace.achieved.holds[:] = achieved, True
    trace.valid[:], trace.feedback.moves[:], trace.feedback.events.terminated[-1] = 1, 1, terminated
    repertoire = Repertoire.empty(spec.task)
    repertoire.filled[:] = known
    batch = relabel(jax.device_put(trace), spec, 0.9, semi_markov=True, all_goals=True)
    batch = toward(
        batch, [Wanted(np.float32([[wanted]]), np.int32([[0]]))], 0.9, jax.device_put(repertoire)
    )
    found = batch.feedback.arrived, batch.discount, batch.loss_mask
    return [pytest.approx(np.float32(each[:, 0, -1]).tolist(), abs=1e-6) for each in found]


def test_a_discrete_argument_pays_once_and_ends_the_return():
    path = [(0, 10), (1, 10), (1, 11), (1, 12)]
    assert replayed(dials(), path, (1, 11)) == [[0, 1, 0], [0.9, 0, 0.9], [1, 1, 0]]


def test_nothing_is_learned_of_an_argument_that_has_never_held():
    assert replayed(dials(), [(0, 10), (1, 10), (1, 11)], (2, 12), known=False)[2] == [0, 0]


def test_a_position_pays_for_staying_and_for_good_if_the_episode_ends_there():
    path = [(1, 101), (4, 105), (5, 105), (5, 106.1), (5, 105.5)]
    found = replayed(field(), path, (5, 105), terminated=True)
    assert found == [[0.1, 0.1, 0, 1], [0.9, 0.9, 0.9, 0], [1, 1, 1, 1]]
