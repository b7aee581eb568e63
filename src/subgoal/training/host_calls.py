"""The compiled calls of the host driver, arranged to cost little each."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from subgoal.agents.act import Command, Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry
from subgoal.agents.percept import Sensed
from subgoal.compiling import jit
from subgoal.training.env_batch import Order
from subgoal.training.state import STREAMS, Experience, key_for
from subgoal.training.steps import EvaluationMode, act_and_remember, act_to_evaluate

RESET: Order = (False, False, 0, 0)


def bind(step: Callable[..., Any], agent: Agent, networks: Networks, *static: Any) -> Any:
    """`step`, compiled. Flattening modules is slow, so it is done here and not on every call."""
    leaves, structure = jax.tree.flatten((agent, networks))
    return partial(_compile(step, structure, *static), leaves)


@lru_cache(maxsize=64)
def _compile(step: Callable[..., Any], structure: Any, *static: Any) -> Callable[..., Any]:
    def flat_step(leaves: list[Any], carried: Any, *given: Any) -> Any:
        return step(*structure.unflatten(leaves), carried, *given, *static)

    return jit(flat_step, donate_argnames="carried")


def training_tick(agent: Agent, networks: Networks, experience: Experience, readings: Any) -> Any:
    experience, endings = act_and_remember(agent, networks, experience, Sensed(*readings))
    return experience, _pack(experience.command), endings.rows


def evaluation_tick(
    agent: Agent,
    networks: Networks,
    carry: Carry,
    readings: Any,
    address: Any,
    mode: EvaluationMode,
) -> Any:
    key, sensed = key_for("evaluation", *address), Sensed(*readings)
    carry, command, rows = act_to_evaluate(agent, networks, carry, sensed, key, mode)
    return carry, _pack(command), rows


def _pack(command: Command) -> jax.Array:
    """One array leaves JAX faster than four."""
    return jnp.column_stack([leaf.reshape(len(leaf), -1) for leaf in command])


def unpack_orders(packed: jax.Array, agent: Agent) -> list[Order]:
    rows = np.asarray(packed).tolist()
    if agent.spec.actions.kind == "discrete":
        return rows
    return [(row[0], bool(row[1]), int(row[2]), row[3:]) for row in rows]


def ended(orders: Sequence[Order]) -> list[int]:
    return [index for index, (playing, *_) in enumerate(orders) if not playing]


def env_seeds(stream: str, seed: int, ticks: int, count: int) -> list[int]:
    entropy = np.random.SeedSequence([STREAMS.index(stream), seed, ticks])
    return (entropy.generate_state(count) >> 1).tolist()
