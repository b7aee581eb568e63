"""Every agent fits the built-in tasks through both drivers, by shapes alone."""

import jax
import pytest
from probes import build, slow

from subgoal.agents.settings import build_settings
from subgoal.networks.trees import zeros_like
from subgoal.settings.presets import AGENTS
from subgoal.training.driver import Budget
from subgoal.training.host import HostDriver

VARIANTS = {
    "corridor": {},
    "stochastic-corridor": {"controller.kind": "learned"},
    "landmark-grid": {},
    "gridworld": {"task.observation": "pixels"},
    "four-rooms": {"task.cued": True, "task.view": 0, "task.goals": 3},
    "crafting": {},
}
# In the quick tests, each agent meets a third of the tasks.
PAIRS = [
    slow(task, name) if (row + column) % 3 else (task, name)
    for row, task in enumerate(VARIANTS)
    for column, name in enumerate(AGENTS)
] + [("doom-corridor", "rh-reinforce")]


def shapes_of(tree):
    return [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]


@pytest.mark.parametrize(("task", "name"), PAIRS)
def test_training_keeps_the_shape_of_the_state(task, name):
    agent, compiled = build(task, name, VARIANTS.get(task, {}))
    before = compiled.shapes
    after, _ = compiled.train.eval_shape(agent, before, Budget(), 1)
    assert shapes_of(after) == shapes_of(before)

    # The host driver takes the steps that were just traced, so it has only to feed them alike.
    host = HostDriver(compiled.task, agent, build_settings({"run.workers": 0}), step_seconds=0)
    (batch := host.make_batch(host.recipe, 1, 1)).seed([0])
    _, readings = batch.step(zeros_like(before.experience.carry.action).as_lists(1))
    one = jax.tree.map(lambda leaf: leaf[0], readings)
    assert shapes_of(zeros_like(one, agent.envs)) == shapes_of(before.envs.worlds.readings)
    assert shapes_of(host.shapes) == shapes_of(before._replace(envs=None))
