"""`act` between two flat vectors, which cross into and out of JAX much faster than trees."""

import functools
from collections.abc import Callable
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
from subgoal.tasks.sensing import signal_layout

NOTHING_IMPOSED = -1
_FLAGS = 5


class Answer(NamedTuple):
    playing: bool
    moves: bool
    goal: int
    chose: bool
    """The meta-controller made a choice."""
    ending: int
    offered: np.ndarray
    choice: np.ndarray
    carry: np.ndarray


class FlatAct:
    def __init__(self, agent: Agent, networks: Networks, sample: bool) -> None:
        weights, structure = jax.tree.flatten(networks)
        self._weights = jax.device_put(weights)
        # Discounts and rates shape only what is learned, so any copy of the agent acts alike.
        self._step = _compile(jax.tree.structure(agent), structure, sample)
        self._rng = np.random.default_rng(0) if sample else None
        self._noise_width = sum(agent.noise_widths)
        self.carry_size = sum(np.size(leaf) for leaf in jax.tree.leaves(fresh_carry(agent)))
        self._choice_starts = _FLAGS + len(agent.levels[0].goals)

    def __call__(
        self,
        parts: tuple[np.ndarray, ...],
        signals: np.ndarray,
        carries: np.ndarray,
        beyond_limit: np.ndarray,
        imposed: np.ndarray,
    ) -> list[Answer]:
        """Every argument has an axis of environments."""
        given = [carries, signals, beyond_limit[:, None], imposed[:, None]]
        if self._rng:
            given.append(self._rng.uniform(1e-7, 1 - 1e-7, (len(signals), self._noise_width)))
        packed = np.concatenate(given, axis=1, dtype=np.float32)
        return list(map(self._unpack, np.asarray(self._step(self._weights, parts, packed))))

    def _unpack(self, row: np.ndarray) -> Answer:
        playing, moves, goal, chose, ending = map(int, row[:_FLAGS].tolist())
        offered, choice = (
            row[_FLAGS : self._choice_starts],
            row[self._choice_starts : -self.carry_size],
        )
        flags = bool(playing), bool(moves), goal, bool(chose), ending
        return Answer(*flags, offered, choice, row[-self.carry_size :])


@functools.lru_cache(maxsize=32)
def _compile(agent_structure: Any, network_structure: Any, sample: bool) -> Callable[..., Any]:
    agent: Agent = agent_structure.unflatten([1.0] * agent_structure.num_leaves)

    def step(weights: list[Any], parts: tuple[jax.Array, ...], packed: jax.Array) -> jax.Array:
        blank, unravel = ravel_pytree(fresh_carry(agent))
        sizes = [len(blank), signal_layout(agent.outline)["mask"].stop, 1, 1]
        flat, signals, beyond_limit, imposed, noise = jnp.split(packed, np.cumsum(sizes))
        carry, percept = unravel(flat), perceive(agent.outline, Sensed(parts, signals))
        # Past the limit on choices, nothing else stops it choosing a goal that holds, for ever.
        beyond = beyond_limit[0] > 0
        carry = carry._replace(choices=carry.choices * ~beyond)
        percept = percept._replace(available=percept.available & ~(beyond & percept.reached))
        networks, dials = network_structure.unflatten(weights), Dials((0.0,) * len(agent.levels))
        carry, decision = act(
            agent, networks, carry, percept, dials, noise if sample else None, imposed.astype(int)
        )
        meta: tuple[Any, ...] = (False, 0, jnp.ones(1))
        if agent.goals.hierarchy and (row := decision.rows[1]):
            meta = (decision.writes[1], decision.endings[0], row.available)
        return ravel_pytree((decision.command[:3], meta, decision.command.choice, carry))[0]

    return jax.jit(jax.vmap(step, in_axes=(None, 0, 0)))
