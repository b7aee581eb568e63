"""`act` between two flat vectors, which cross into and out of JAX much faster than trees."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from subgoal.agents.act import Networks, act
from subgoal.agents.agent import Agent
from subgoal.agents.carry import fresh_carry
from subgoal.agents.percept import Sensed, perceive
from subgoal.agents.schedule import Dials
from subgoal.compiling import jit
from subgoal.tasks.sensing import signal_layout

NOTHING_IMPOSED = -1


class Answer(NamedTuple):
    """The lists have an entry for each level below the top, from the controller up."""

    playing: bool
    moves: bool
    slots: list[int]
    """Which of its goals it pursues."""
    new: list[int]
    """Whether the level above has just chosen that goal."""
    endings: list[int]
    offered: list[int]
    """Whether each of those levels' goals was on offer, level after level."""
    choice: np.ndarray
    carry: np.ndarray


class FlatAct:
    def __init__(self, agent: Agent, networks: Networks, rng: np.random.Generator | None) -> None:
        """With no `rng`, it is greedy."""
        weights, structure = jax.tree.flatten(networks)
        self._weights = jax.device_put(weights)
        # Discounts and rates shape only what is learned, so any copy of the agent acts alike.
        self._step = _compile(jax.tree.structure(agent), structure, rng is not None)
        self._rng = rng
        self._noise_width, self._depth = sum(agent.noise_widths), len(agent.levels) - 1
        self._counts = 2 + sum(3 + len(level.goals) for level in agent.levels[:-1])
        self.carry_size = sum(np.size(leaf) for leaf in jax.tree.leaves(fresh_carry(agent)))

    def __call__(
        self,
        parts: tuple[np.ndarray, ...],
        carries: np.ndarray,
        given: Sequence[Sequence[float]],
    ) -> list[Answer]:
        """Every argument has an axis of environments. What is `given` is the signals, whether
        the limit on choices has passed, and the choice imposed on each level."""
        columns: list[Any] = [carries, given]
        if self._rng:
            columns.append(self._rng.uniform(1e-7, 1 - 1e-7, (len(given), self._noise_width)))
        packed = np.concatenate(columns, axis=1, dtype=np.float32)
        return list(map(self._unpack, np.asarray(self._step(self._weights, parts, packed))))

    def _unpack(self, row: np.ndarray) -> Answer:
        playing, moves, *counts = row[: self._counts].astype(int).tolist()
        end, choice = 3 * self._depth, row[self._counts : -self.carry_size]
        levels = counts[0:end:3], counts[1:end:3], counts[2:end:3]
        return Answer(playing, moves, *levels, counts[end:], choice, row[-self.carry_size :])


@functools.lru_cache(maxsize=32)
def _compile(agent_structure: Any, network_structure: Any, sample: bool) -> Callable[..., Any]:
    agent: Agent = agent_structure.unflatten([1.0] * agent_structure.num_leaves)

    def step(weights: list[Any], parts: tuple[jax.Array, ...], packed: jax.Array) -> jax.Array:
        blank, unravel = ravel_pytree(fresh_carry(agent))
        sizes = [len(blank), signal_layout(agent.spec)["mask"].stop, 1, len(agent.levels) - 1]
        flat, signals, beyond_limit, imposed, noise = jnp.split(packed, np.cumsum(sizes))
        carry, percept = unravel(flat), perceive(agent.spec, Sensed(parts, signals))
        # Past the limit on choices, nothing else stops it choosing a goal that holds, for ever.
        beyond = beyond_limit[0] > 0
        carry = carry._replace(choices=carry.choices * ~beyond)
        percept = percept._replace(available=percept.available & ~(beyond & percept.reached))
        networks, dials = network_structure.unflatten(weights), Dials((0.0,) * len(agent.levels))
        orders = list(imposed.astype(int)[:, None])
        carry, decision = act(
            agent, networks, carry, percept, dials, noise if sample else None, orders
        )
        options, offered = [], []
        for height, ending in enumerate(decision.endings):
            row: Any = decision.rows[height + 1]
            options.append((decision.slots[height], decision.writes[height + 1], ending))
            offered.append(row.available[decision.slots[height + 1]])
        command = decision.command
        return ravel_pytree((command[:2], options, offered, command.choice, carry))[0]

    return jit(jax.vmap(step, in_axes=(None, 0, 0)))
