"""Traces that went better than expected, kept so that a rare success is learned from many times."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from subgoal.learners.experience import Row


class Highlights(NamedTuple):
    traces: Row
    """With axes of trace, then time."""
    surprises: Float[Array, " traces"]
    """How far each beat the network's values when it was last seen; 0 for an empty slot."""

    def draw(self, count: int, key: PRNGKeyArray) -> tuple[Int[Array, " runs"], Row]:
        """Different traces, the surprising ones most likely, and their slots."""
        luck = jax.random.gumbel(key, self.surprises.shape)
        slots = jax.lax.top_k(jnp.log(self.surprises + 1e-30) + luck, count)[1]
        return slots, jax.tree.map(lambda kept: kept[slots].swapaxes(0, 1), self.traces)

    def reassess(self, slots: Array, surprises: Float[Array, " runs"]) -> "Highlights":
        return self._replace(surprises=self.surprises.at[slots].set(surprises))

    def admit(self, trace: Row, surprises: Float[Array, " runs"]) -> "Highlights":
        """The most surprising run takes the place of the least, and so on, while that is a gain."""
        best, runs = jax.lax.top_k(surprises, len(surprises))
        worst, slots = jax.lax.top_k(-self.surprises, len(surprises))
        slots = jnp.where(best > -worst, slots, len(self.surprises))
        new = Highlights(jax.tree.map(lambda leaf: leaf[:, runs].swapaxes(0, 1), trace), best)
        return jax.tree.map(lambda kept, new: kept.at[slots].set(new, mode="drop"), self, new)
