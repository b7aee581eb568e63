"""A `Player` between two flat vectors, which cross into and out of JAX much faster than trees."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from subgoal.agents.situation import Player
from subgoal.agents.statistics import EpisodeStatistics
from subgoal.agents.timestep import Readings, unpack
from subgoal.compiling import bind
from subgoal.networks.trees import as_real, from_real
from subgoal.tasks.sensing import signal_layout


class FlatAct:
    """Outside JAX, a `Situation` is a NumPy record of floats, of type `dtype`."""

    def __init__(self, player: Player, rng: np.random.Generator | None) -> None:
        """With no `rng`, it is greedy."""
        # The agent's numbers are compiled in, because passing each would slow every step.
        numbers, structure = jax.tree.flatten(player.agent)
        arrays, flat_agent = jax.device_put(player[1:]), (structure, tuple(numbers))
        self._step = bind(_step, arrays, flat_agent, rng is not None, donate=False)
        self._rng, self._noise_width = rng, sum(player.agent.noise_widths)
        self._zero = zero = as_real(player.new_situation())
        zero = zero._replace(carry=np.zeros(sum(map(np.size, jax.tree.leaves(zero.carry)))))
        self.dtype = np.dtype([(name, "f4", np.shape(x)) for name, x in zero._asdict().items()])

    def __call__(
        self, parts: tuple[np.ndarray, ...], situations: np.ndarray, given: Sequence[list[Any]]
    ) -> np.ndarray:
        """The next situations. For each environment, it is `given` the signals, the sight, and
        the choices imposed."""
        columns: list[Any] = [situations[:, None].view(np.float32), given]
        if self._rng:
            columns.append(self._rng.uniform(1e-7, 1 - 1e-7, (len(given), self._noise_width)))
        packed = np.concatenate(columns, axis=1, dtype=np.float32)
        return np.asarray(self._step(parts, packed)).view(self.dtype)[:, 0]

    def statistics(self, situation: np.void) -> EpisodeStatistics:
        leaves, structure = jax.tree.flatten(self._zero.carry)
        pieces = np.split(situation["carry"], np.cumsum([leaf.size for leaf in leaves])[:-1])
        shapes = map(np.shape, leaves)
        return jax.tree.unflatten(
            structure, map(np.reshape, pieces, shapes, strict=True)
        ).statistics


def _step(
    flat_agent: Any, sample: bool, networks: Any, program: Any, parts: Any, packed: Any
) -> jax.Array:
    player = Player(agent := jax.tree.unflatten(*flat_agent), networks, program)
    flat, unravel = ravel_pytree(as_real(zero := player.new_situation()))
    depth, row = len(agent.levels) - 1, 2 + agent.task.argument_size
    sizes = [len(flat), signal_layout(agent.task)["mask"].stop, 1, depth * row]

    def one(parts: tuple[jax.Array, ...], packed: jax.Array) -> jax.Array:
        flat, signals, sight, imposed, noise = jnp.split(packed, np.cumsum(sizes))
        before, imposed = from_real(zero, unravel(flat)), imposed.reshape(depth, row)
        observed = player.observe(before, unpack(agent.task, Readings(parts, signals)))
        after = player.act(*observed, sight[0].astype(int), imposed, noise if sample else None)
        return ravel_pytree(as_real(after))[0].astype(jnp.float32)

    return jax.vmap(one)(parts, packed)
