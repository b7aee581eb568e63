"""The compiled calls of the host driver, arranged to cost little each."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from subgoal.agents.carry import Carry
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import Action, Readings
from subgoal.compiling import jit
from subgoal.training.keys import key_for
from subgoal.training.steps import act_to_evaluate, act_to_train, observe_batch


def bind(step: Callable[..., Any], agent: AgentSpec, networks: Networks, *static: Any) -> Any:
    """`step`, compiled. Flattening modules is slow, so it is done here and not on every call."""
    leaves, structure = jax.tree.flatten((agent, networks))
    return partial(_compile(step, structure, *static), leaves)


@lru_cache(maxsize=64)
def _compile(step: Callable[..., Any], structure: Any, *static: Any) -> Callable[..., Any]:
    def flat_step(leaves: list[Any], carried: Any, *given: Any) -> Any:
        carried, action, ends = step(*structure.unflatten(leaves), carried, *given, *static)
        # One array leaves JAX faster than five.
        return carried, jnp.column_stack([ends.over, *action[1:], action.choice]), ends.rows

    return jit(flat_step, donate_argnames="carried")


def training_tick(agent: AgentSpec, networks: Networks, experience: Any, readings: Readings) -> Any:
    observed = observe_batch(agent, experience.carry, readings)
    return act_to_train(agent, networks, experience, observed)


def evaluation_tick(
    agent: AgentSpec, networks: Networks, carry: Carry, readings: Readings, address: Any, mode: Any
) -> Any:
    observed = observe_batch(agent, carry, readings)
    return act_to_evaluate(agent, networks, mode, observed, key_for("evaluation", *address))


def unpack_action(packed: Any, agent: AgentSpec) -> tuple[Action, list[int]]:
    """As lists, with the environments whose episodes are over."""
    over, goal, wait, stop, *numbers = np.asarray(packed).T.tolist()
    is_vector = agent.task.actions.kind != "discrete"
    choice = list(zip(*numbers, strict=True)) if is_vector else numbers[0]
    return Action(choice, goal, wait, stop), [index for index, flag in enumerate(over) if flag]


def first_action(envs: int) -> Action:
    """Environments that have not begun ignore it."""
    return Action(*[[0] * envs] * len(Action._fields))
