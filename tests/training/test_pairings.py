"""Every agent fits every built-in task through both drivers. Nothing is compiled."""

import jax
import numpy as np
import pytest
from probes import build

from subgoal.agents.percept import Sensed
from subgoal.networks.blanks import widen
from subgoal.settings.catalogue import TASKS
from subgoal.settings.presets import AGENTS
from subgoal.training.driver import Budget
from subgoal.training.programs import train_chunk
from subgoal.training.side_by_side import SideBySide
from subgoal.training.steps import act_and_remember, learn

VARIANTS = {
    "corridor": {},
    "stochastic-corridor": {"controller.kind": "learned"},
    "landmark-grid": {},
    "gridworld": {"task.observation": "pixels"},
    "four-rooms": {"task.cued": True, "task.view": 0, "task.goals": 3},
}


def shapes_of(tree):
    return [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("task", TASKS)
def test_a_period_of_training_keeps_the_shape_of_the_state(task, name):
    agent, compiled = build(task, name, VARIANTS[task])
    budget = Budget(np.int32(1), np.int32(1))
    state, _ = train_chunk.eval_shape(
        compiled.task, SideBySide(1), agent, compiled.shapes, budget, 1
    )
    assert shapes_of(state) == shapes_of(compiled.shapes)

    agent, host = build(task, name, VARIANTS[task] | {"training.driver": "host"})
    with_envs = host.make_batch(1, 1).obey([(False, False, 0, 0)])
    sensed = widen(Sensed(*jax.tree.map(lambda leaf: leaf[0], with_envs)), agent.envs)
    state = host.shapes
    after, _ = jax.eval_shape(act_and_remember, agent, state.networks, state.experience, sensed)
    learning = jax.eval_shape(learn, agent, state.learning, after)
    assert shapes_of((learning, after)) == shapes_of(state)
