"""Counts of what the controller has seen and tried, by a hash of the observation."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from subgoal.tasks.scaling import standardise
from subgoal.tasks.spec import ArraySpec

_KEY_BITS = 17
KEYS = 1 << _KEY_BITS
_BINS_PER_UNIT = 3
"""Numbers and pixels are standardised, then rounded, so that near ones count as the same."""
_MOST_COUNTS = 8192
_ROWS_PER_MOVE = 16


class Visit(NamedTuple):
    key: Int[Array, "..."]
    novelty: Float[Array, "..."]
    """1 where the observation is new in its episode. In a trace, it is divided by the square root
    of how often training has met it."""


def key_of(parts: tuple[ArraySpec, ...], observation: tuple[Array, ...]) -> Int[Array, ""]:
    """A multiply-and-shift hash, below `KEYS`."""
    # NumPy promises that this generator's numbers never change.
    generator, total = np.random.RandomState(0), jnp.uint32(0)
    for part, x in zip(parts, observation, strict=True):
        if part.kind != "categories":
            x = x if part.prescaled else standardise(part, x.astype(jnp.float32))
            x = jnp.round(_BINS_PER_UNIT * x)
        codes = x.astype(jnp.int32).astype(jnp.uint32).ravel()
        total += jnp.sum(codes * generator.randint(2**32, size=codes.size, dtype="uint32"))
    return (total >> (32 - _KEY_BITS)).astype(jnp.int32)


def table_rows(actions: int, longest_episode: int) -> int:
    """Of an episode's table of tries. It is copied on every step, so it is kept small."""
    return max(64, min(_MOST_COUNTS // actions, _ROWS_PER_MOVE * longest_episode))


def tries_at(table: Array, key: Array) -> Float[Array, " actions"]:
    return table[key % len(table)]


def with_try(table: Array, key: Array, action: Float[Array, " actions"]) -> Array:
    return table.at[key % len(table)].add(action)
