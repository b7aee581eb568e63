"""`act` between two flat vectors, which cross into and out of JAX much faster than trees."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from subgoal.agents.act import act
from subgoal.agents.carry import observe, zero_carry
from subgoal.agents.choice_limit import lift_limit
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import Readings, unpack
from subgoal.compiling import jit
from subgoal.tasks.sensing import signal_layout

NOTHING_IMPOSED = -1


class Answer(NamedTuple):
    """The lists have an entry for each level below the top, from the controller up."""

    last: bool
    waits: bool
    slots: list[int]
    """Which of its goals it pursues."""
    new: list[int]
    """Whether the level above has just chosen that goal."""
    endings: list[int]
    offered: list[int]
    """Whether each of those levels' goals was on offer, level after level."""
    choice: np.ndarray
    carry: np.ndarray
    """With whether a move follows. All zeros is a new episode."""


class FlatAct:
    def __init__(
        self, agent: AgentSpec, networks: Networks, rng: np.random.Generator | None
    ) -> None:
        """With no `rng`, it is greedy."""
        weights, structure = jax.tree.flatten(networks)
        self._weights, self._rng = jax.device_put(weights), rng
        # Discounts and rates shape only what is learned, so any copy of the agent acts alike.
        self._step = _compile(jax.tree.structure(agent), structure, rng is not None)
        self._noise_width, self._depth = sum(agent.noise_widths), len(agent.levels) - 1
        self._counts = 2 + sum(3 + len(level.spec.goals) for level in agent.levels[:-1])
        self.carry_size = 1 + sum(map(np.size, jax.tree.leaves(_real(zero_carry(agent, networks)))))

    def __call__(
        self, parts: tuple[np.ndarray, ...], carries: np.ndarray, given: Sequence[Sequence[float]]
    ) -> list[Answer]:
        """Every argument has an axis of environments. What is `given` is the signals, whether
        the limit on choices has passed, and the choice imposed on each level."""
        columns: list[Any] = [carries, given]
        if self._rng:
            columns.append(self._rng.uniform(1e-7, 1 - 1e-7, (len(given), self._noise_width)))
        packed = np.concatenate(columns, axis=1, dtype=np.float32)
        return list(map(self._unpack, np.asarray(self._step(self._weights, parts, packed))))

    def _unpack(self, row: np.ndarray) -> Answer:
        last, waits, *counts = row[: self._counts].astype(int).tolist()
        end, choice = 3 * self._depth, row[self._counts : -self.carry_size]
        levels = counts[0:end:3], counts[1:end:3], counts[2:end:3]
        return Answer(last, waits, *levels, counts[end:], choice, row[-self.carry_size :])


@functools.lru_cache(maxsize=32)
def _compile(agent_structure: Any, network_structure: Any, sample: bool) -> Callable[..., Any]:
    agent: AgentSpec = agent_structure.unflatten([1.0] * agent_structure.num_leaves)

    def step(weights: list[Any], parts: tuple[jax.Array, ...], packed: jax.Array) -> jax.Array:
        networks = network_structure.unflatten(weights)
        zero = zero_carry(agent, networks)
        flat, unravel = ravel_pytree((_real(zero), False))
        sizes = [len(flat), signal_layout(agent.task)["mask"].stop, 1, len(agent.levels) - 1]
        flat, signals, lifted, imposed, noise = jnp.split(packed, np.cumsum(sizes))
        carry, moved = unravel(flat)
        carry = jax.tree.map(_complex_like, zero, carry)
        timestep = unpack(agent.task, Readings(parts, signals))
        timestep = timestep._replace(first=~carry.levels[-1].started, moved=moved)
        carry, timestep = lift_limit(observe(agent, carry, timestep), timestep, lifted[0] > 0)
        orders, given = list(imposed.astype(int)[:, None]), noise if sample else None
        carry, decision = act(agent, networks, carry, timestep, given, orders=orders)
        options, offered = [], []
        for height, ending in enumerate(carry.endings):
            above: Any = decision.transitions[height + 1]
            options.append((carry.slot(height), decision.written[height + 1], ending))
            offered.append(above.available[above.goal])
        choice, _, wait, _ = decision.action
        return ravel_pytree((decision.last, wait, options, offered, choice, _real(carry), ~wait))[0]

    return jit(jax.vmap(step, in_axes=(None, 0, 0)))


def _real(tree: Any) -> Any:
    """The state of a linear recurrent memory is often complex."""
    return jax.tree.map(lambda x: (x.real, x.imag) if np.iscomplexobj(x) else x, tree)


def _complex_like(model: Any, real: Any) -> Any:
    return jax.lax.complex(*real) if np.iscomplexobj(model) else real
