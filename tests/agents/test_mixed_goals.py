"""Plain goals, discrete arguments and positions in one agent, at every level."""

import jax
import numpy as np
import pytest
from gymnasium import spaces
from probes import slow
from with_arguments import DIALS, Dials

from subgoal import Goal, Task
from subgoal.agents.spec import AgentSpec
from subgoal.agents.timestep import Readings
from subgoal.networks.trees import zeros_like
from subgoal.runs.plan import make_plan
from subgoal.tasks.sensing import signal_layout
from subgoal.training.learning import no_metrics
from subgoal.training.state import new_state, params_of, state_shapes
from subgoal.training.steps import act_to_train, observe_batch

PAIR = {"space": DIALS, "achieved": lambda seen, info: seen["dials"]}
LINE = {
    "space": spaces.Box(0, 2, (1,)),
    "achieved": lambda seen, _: seen["dials"][0],
    "within": 0.4,
}
HOME = Goal("home", lambda seen, info: seen["dials"][0] == 0, controller=lambda *_: 0)
BESIDE = [HOME, Goal("set", **PAIR), Goal("slide", **LINE, reward=-0.1)]
NESTED = [*BESIDE, Goal("far", **LINE, over=["home", "slide"]), Goal("plain", "b", over=["set"])]


@pytest.mark.parametrize(
    ("goals", "agent", "settings"),
    [
        (NESTED, "rh-q", {}),
        slow([HOME, Goal("set", **PAIR, over=["home"])], "rh-q", {"controller.kind": "learned"}),
        slow([Goal("set", **PAIR)], "h-q", {"goals.own_goal": False, "controller.frames": 2}),
        slow(BESIDE, "r-ppo-shaped", {}),
        slow(BESIDE, "r-ppo-goals", {}),
        slow(BESIDE, "q", {}),
    ],
)
def test_every_level_can_act_and_be_updated(goals, agent, settings):
    """Only traced, which shows that all their shapes fit together."""
    task = Task(Dials, goals, facts=lambda env: {"b": False, "mask": [1, 1]}, action_mask="mask")
    plan = make_plan(task, agent, settings=settings)
    built = AgentSpec(plan.settings, spec := plan.manifest.spec)
    levels, experience, _ = new_state(built, 0, state_shapes(built))
    parts = tuple(np.zeros(part.shape, part.dtype) for part in spec.parts)
    readings = zeros_like(Readings(parts, np.zeros(signal_layout(spec)["mask"].stop)), built.envs)

    def tick(experience, readings):
        observed = observe_batch(built, experience.carry, readings)
        return act_to_train(built, params_of(levels), experience, observed)[0]

    def types(tree):
        return [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]

    assert types(jax.eval_shape(tick, experience, readings)) == types(experience)
    assert list(no_metrics(built, levels, experience)) == list(range(len(levels)))
