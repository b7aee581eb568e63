"""Arguments as a network meets them: compared, and turned into features near 1."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from subgoal.tasks.arguments import Achieved
from subgoal.tasks.scaling import unstandardise
from subgoal.tasks.spec import ArgumentSpec, ArraySpec

_MOST_OCTAVES = 4
_ROUNDING = 1 + 1e-6


def resolution(space: ArgumentSpec) -> float:
    """The distance up to which two arguments count as the same."""
    return space.within or 0.5


def offsets(space: ArgumentSpec, one: Array, other: Array) -> Array:
    """From the `other`, in units of the resolution."""
    return (one[..., : space.size] - other[..., : space.size]) / resolution(space)


def matches(space: ArgumentSpec, one: Array, other: Array) -> Bool[Array, "..."]:
    return jnp.sum(offsets(space, one, other) ** 2, axis=-1) <= _ROUNDING


def middle_and_reach(space: ArgumentSpec) -> tuple[np.ndarray, np.ndarray]:
    """The reach is half the range, and never below the resolution."""
    low, high = np.array([space.low, space.high], "float32")
    return (low + high) / 2, np.maximum((high - low) / 2, np.float32(resolution(space)))


def encoded_size(space: ArgumentSpec) -> int:
    return space.size * (1 + 2 * _octaves(space)) if space.within else sum(space.counts)


def encode(space: ArgumentSpec, argument: Array) -> Float[Array, "... features"]:
    """Each element of a discrete one is one-hot, so a new combination has familiar features.

    A position comes with waves of it, down to its resolution, so that a wall can be sharp.
    """
    if not space.within:
        owners = np.repeat(np.arange(space.size), space.counts)
        ranges = zip(space.low, space.counts, strict=True)
        values = np.concatenate([low + np.arange(count) for low, count in ranges], dtype="float32")
        return (argument[..., owners] == values).astype(jnp.float32)
    middle, reach = middle_and_reach(space)
    x = (argument[..., : space.size] - middle) / reach
    angles = [math.pi * 2**octave * x for octave in range(_octaves(space))]
    return jnp.concatenate([2 * x, *map(jnp.sin, angles), *map(jnp.cos, angles)], axis=-1)


def encode_achieved(space: ArgumentSpec, achieved: Achieved) -> Float[Array, "... features"]:
    """One more than `encode` gives, for whether any holds."""
    holds = achieved.holds[..., None].astype(jnp.float32)
    features = encode(space, achieved.arguments)
    return jnp.concatenate([features if space.within else features * holds, holds], axis=-1)


def _octaves(space: ArgumentSpec) -> int:
    steps = middle_and_reach(space)[1].max() / resolution(space)
    return min(int(math.log2(steps)), _MOST_OCTAVES)


def shown(space: ArgumentSpec, part: ArraySpec, stored: Array, start: int) -> Float[Array, " size"]:
    """What a pointer reads from one array of the observation, in the task's own units."""
    values = unstandardise(part, stored) if part.prescaled else stored
    return values.ravel()[start : start + space.size].astype(jnp.float32)


def closeness(space: ArgumentSpec, one: Array, other: Array) -> Float[Array, "..."]:
    """1 if they are the same. For positions it falls off smoothly, to 0.6 at `within`."""
    if not space.within:
        return matches(space, one, other).astype(jnp.float32)
    return jnp.exp(-jnp.sum(offsets(space, one, other) ** 2, axis=-1) / 2)
