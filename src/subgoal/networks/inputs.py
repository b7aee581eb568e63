"""What a level sees, and how stored observations become floats near 1."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.arguments import encode_achieved, encoded_size
from subgoal.tasks.scaling import standardise
from subgoal.tasks.spec import ArgumentSpec, ArraySpec

_RARE_CONTRAST = 100
"""A cell that is rare stands out five times as much as one that is common."""


class Inputs(NamedTuple):
    """What an encoder gets. Numbers are standardised, and categories and words are one-hot."""

    observation: tuple[Float[Array, "..."], ...]
    """Each array of the observation, with an axis of the latest frames first."""
    context: Float[Array, "... context"]
    """Whatever else the level sees: its last choice, the goal tests, the arguments that hold,
    and the memory below."""

    def flat(self) -> Float[Array, "... size"]:
        """All of it as one vector."""
        arrays = (array.reshape(*self.context.shape[:-1], -1) for array in self.observation)
        return jnp.concatenate([*arrays, self.context], axis=-1)


@dataclass(frozen=True)
class InputSpec:
    """The sizes of a level's `Inputs`."""

    parts: tuple[ArraySpec, ...]
    frames: int
    context: int
    arguments: tuple[ArgumentSpec, ...] = ()
    """The spaces of those that it sees. Their features come first in the context."""

    @property
    def stored_context(self) -> int:
        """An argument is stored as it is, and not as its many features."""
        return self.context - argument_features(self.arguments)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of `Inputs.observation`. An image is [frames, rows, columns, channels]."""
        return [(self.frames, *_shape(part)) for part in self.parts]

    @property
    def size(self) -> int:
        """Of `Inputs.flat()`."""
        return sum(map(math.prod, self.shapes)) + self.context

    def read(self, frames: tuple[Array, ...], context: Array, achieved: Any = None) -> Inputs:
        """From the observation as it is stored, with any leading axes."""
        arrays = zip(self.parts, frames, self.shapes, strict=True)
        floats = (_read(part, x).reshape(*context.shape[:-1], *shape) for part, x, shape in arrays)
        held = [encode_achieved(space, achieved.of(n)) for n, space in enumerate(self.arguments)]
        return Inputs(tuple(floats), jnp.concatenate([*held, context], -1) if held else context)


def argument_features(spaces: Iterable[ArgumentSpec]) -> int:
    return sum(encoded_size(space) + 1 for space in spaces)


def _shape(part: ArraySpec) -> tuple[int, ...]:
    if part.kind == "image":
        rows, columns = part.shape[part.rows_axis : part.rows_axis + 2]
        return rows, columns, part.features // (rows * columns)
    if part.kind == "numbers":
        return part.shape
    return (*part.shape, int(part.scale[0])) if len(part.scale) == 1 else (part.features,)


def _read(part: ArraySpec, stored: Array) -> Array:
    if part.kind == "words":
        return (stored[..., None] == np.arange(part.scale[0], dtype="int32")).astype(jnp.float32)
    if part.kind == "categories":
        return _one_hot(part, stored.reshape(-1, math.prod(part.shape)))
    x = stored if part.prescaled else standardise(part, jnp.asarray(stored, jnp.float32))
    if part.kind == "numbers":
        return x
    rows = 1 + part.rows_axis
    return jnp.moveaxis(x.reshape(-1, *part.shape), (rows, rows + 1), (1, 2))


def _one_hot(part: ArraySpec, codes: Array) -> Array:
    if not part.prescaled:
        codes = codes.astype(jnp.float32) - np.array(part.offset, "float32")
    counts = np.array(part.scale, "int32")
    if len(counts) > 1:
        owners = np.repeat(np.arange(len(counts)), counts)
        one_hot = codes[:, owners] == np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    elif part.declared:
        one_hot = codes[..., None] == np.arange(counts[0])
    else:
        # A code past either end lights that category more brightly, so that none is lost.
        nearest = jnp.clip(codes, 0, counts[0] - 1)[..., None]
        brightness = 1 + jnp.abs(codes[..., None] - nearest) / counts[0]
        one_hot = (nearest == np.arange(counts[0])) * brightness
    features = one_hot.reshape(len(codes), -1).astype(jnp.float32)
    if not part.frequencies:
        return features
    usual = np.array(part.frequencies, "float32")
    return (features - usual) / spread_of(usual)


def spread_of(frequencies: np.ndarray) -> np.ndarray:
    """What divides a category's feature."""
    return np.sqrt(1 + _RARE_CONTRAST * frequencies * (1 - frequencies))
