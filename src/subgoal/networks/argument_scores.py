"""What an argument adds to the worth of choosing its goal, and which ones deserve a look.

A head gives a few `outputs` that score every argument, however many there are. Each pointer is an
argument that the level has been shown, and gets a score of its own.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.arguments import closeness, encode, middle_and_reach
from subgoal.tasks.spec import ArgumentSpec

_BUMPS = 8
_FIRST_WIDTH = 0.4
_SLOWER = 0.3
"""Bumps move and narrow more slowly than they rise."""

Arguments = Float[Array, "count size"]


@dataclass(frozen=True)
class ArgumentScores:
    """A discrete argument's score is the sum of one for each element's value. A continuous one's
    is a sum of bumps, whose heights, centres and widths the head gives (as in RBF-DQN; Asadi and
    others, 2021). Its methods take one step."""

    space: ArgumentSpec
    pointers: int

    @property
    def outputs(self) -> int:
        own = _BUMPS * (2 + self.space.size) if self.space.within else sum(self.space.counts)
        return self.pointers + own

    def shortlist_size(self, most: int) -> int:
        own = (
            _BUMPS if self.space.within else min(most, int(np.prod(self.space.counts, dtype=float)))
        )
        return self.pointers + own

    def __call__(self, outputs: Array, pointers: Arguments, arguments: Arguments) -> Array:
        space, own = self.space, outputs[self.pointers :]
        if space.within:
            heights, centres, widths = self._bumps(own)
            apart = (arguments[:, None] - centres) / (widths * middle_and_reach(space)[1])
            scores = jnp.exp(-jnp.sum(apart**2, axis=-1) / 2) @ heights
        else:
            scores = encode(space, arguments) @ own
        if not self.pointers:
            return scores
        return scores + closeness(space, arguments[:, None], pointers) @ outputs[: self.pointers]

    def shortlist(self, outputs: Array, pointers: Arguments, most: int) -> Arguments:
        """The pointers; and the centres of the bumps, or the `most` best discrete arguments."""
        space, own = self.space, outputs[self.pointers :]
        found = self._bumps(own)[1] if space.within else self._best_combinations(own, most)
        found = jnp.concatenate([pointers, found]) if self.pointers else found
        found = jnp.clip(found, np.float32(space.low), np.float32(space.high))
        return found if space.dtype.startswith("float") else jnp.round(found)

    def _bumps(self, outputs: Array) -> tuple[Array, Array, Array]:
        own, (middle, reach) = outputs.reshape(_BUMPS, -1), middle_and_reach(self.space)
        centres = jnp.tanh(_SLOWER * own[:, 2:] + _spread_out(self.space.size))
        widths = 2 * _FIRST_WIDTH * jax.nn.sigmoid(_SLOWER * own[:, 1:2]) + 1e-3
        return own[:, 0], middle + reach * centres, widths

    def _best_combinations(self, outputs: Array, most: int) -> Arguments:
        """Element by element. The best of all are among the best so far, so this is exact."""
        totals, found = jnp.zeros(1), jnp.zeros((1, 0))
        scores = jnp.split(outputs, np.cumsum(self.space.counts)[:-1])
        for low, own in zip(self.space.low, scores, strict=True):
            own, values = jax.lax.top_k(own, min(most, len(own)))
            sums = (totals[:, None] + own).ravel()
            totals, best = jax.lax.top_k(sums, min(most, len(sums)))
            earlier, latest = jnp.divmod(best, len(own))
            found = jnp.column_stack([found[earlier], low + values[latest]])
        return found


def _spread_out(size: int) -> np.ndarray:
    """Where the centres start, before tanh: along each axis, one in each equal stretch."""
    # NumPy promises that this generator's numbers never change.
    generator = np.random.RandomState(0)
    places = np.array([generator.permutation(_BUMPS) for _ in range(size)]).T
    return np.arctanh((2 * places + 1) / _BUMPS - 1).astype("float32")
