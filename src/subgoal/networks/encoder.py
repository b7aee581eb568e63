"""From a level's inputs to one vector of features."""

import math
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.layers import Convolution, Perceptron
from subgoal.settings.records import LevelSettings
from subgoal.tasks.scaling import standardise
from subgoal.tasks.spec import ArraySpec

_RARE_CONTRAST = 100
"""A cell that is rare stands out five times as much as one that is common."""
_MOST_IMAGE_WEIGHT = 256
"""An image's features weigh no more than so many would. Adam moves every weight about equally, so
with thousands of them a few updates would saturate the next layer."""


class Inputs(NamedTuple):
    frames: tuple[Array, ...]
    """Each part of the observation, untouched, with an axis of the latest frames before it."""
    context: Float[Array, "... context"]
    """Whatever else the level sees."""


class Encoder(eqx.Module):
    convolutions: tuple[tuple[Convolution, ...], ...]
    dense: Perceptron
    parts: tuple[ArraySpec, ...] = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        settings: LevelSettings,
        parts: tuple[ArraySpec, ...],
        context: int,
    ) -> None:
        built = [_convolutions(rng, settings, part) for part in parts]
        self.parts, self.convolutions = parts, tuple(stack for stack, _ in built)
        features = context + sum(features for _, features in built)
        # Convolutions that already end in the wanted features stand in for the dense layer.
        done = any(self.convolutions) and settings.layers == (features,)
        self.dense = Perceptron(rng, features, () if done else settings.layers, settings.normalise)

    def __call__(self, inputs: Inputs) -> Float[Array, "... features"]:
        batch = inputs.context.shape[:-1]
        features = []
        for part, stack, frames in zip(self.parts, self.convolutions, inputs.frames, strict=True):
            x = _READERS[part.kind](part, frames.reshape(math.prod(batch), -1, *part.shape))
            for number, convolution in enumerate(stack):
                x = convolution(x) if number else convolution(*jnp.unstack(x, axis=1))
            x = x.reshape(*batch, -1)
            features.append(x * min(1, _MOST_IMAGE_WEIGHT / x.shape[-1]) if stack else x)
        return self.dense(jnp.concatenate([*features, inputs.context], axis=-1))


def _convolutions(
    rng: np.random.Generator, settings: LevelSettings, part: ArraySpec
) -> tuple[tuple[Convolution, ...], int]:
    """The layers that fit a part, and the number of features that it then gives."""
    features = settings.frames * part.features
    if part.kind != "image":
        return (), features
    rows, columns = part.shape[part.rows_axis : part.rows_axis + 2]
    channels, stack = features // (rows * columns), []
    for outputs, kernel, stride in settings.convolutions:
        if kernel <= min(rows, columns):
            stack.append(layer := Convolution(rng, channels, outputs, kernel, stride))
            rows, columns, channels = layer.output_side(rows), layer.output_side(columns), outputs
    return tuple(stack), rows * columns * channels


def _numbers(part: ArraySpec, frames: Array) -> Array:
    return _standardised(part, frames).reshape(*frames.shape[:2], -1)


def _categories(part: ArraySpec, frames: Array) -> Array:
    codes = frames.reshape(*frames.shape[:2], -1)
    if not part.prescaled:
        codes = codes.astype(jnp.float32) - np.array(part.offset, "float32")
    counts = np.array(part.scale, "int32")
    if len(counts) > 1:
        owners = np.repeat(np.arange(len(counts)), counts)
        one_hot = (
            codes[..., owners] == np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        )
    elif part.declared:
        one_hot = codes[..., None] == np.arange(counts[0])
    else:
        # A code past either end lights that category more brightly, so that none is lost.
        nearest = jnp.clip(codes, 0, counts[0] - 1)[..., None]
        brightness = 1 + jnp.abs(codes[..., None] - nearest) / counts[0]
        one_hot = (nearest == np.arange(counts[0])) * brightness
    features = one_hot.reshape(*frames.shape[:2], -1).astype(jnp.float32)
    if not part.frequencies:
        return features
    usual = np.array(part.frequencies, "float32")
    return (features - usual) / np.sqrt(1 + _RARE_CONTRAST * usual * (1 - usual))


def _image(part: ArraySpec, frames: Array) -> Array:
    rows = 2 + part.rows_axis
    image = jnp.moveaxis(_standardised(part, frames), (rows, rows + 1), (2, 3))
    return image.reshape(*image.shape[:4], -1)


def _standardised(part: ArraySpec, frames: Array) -> Array:
    return frames if part.prescaled else standardise(part, jnp.asarray(frames, jnp.float32))


_READERS = {"numbers": _numbers, "categories": _categories, "image": _image}
