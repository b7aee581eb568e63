"""From a level's inputs to one vector of features."""

import math
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.layers import Convolution, Perceptron
from subgoal.settings.outline import Part
from subgoal.settings.records import LevelSettings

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
    parts: tuple[Part, ...] = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        settings: LevelSettings,
        parts: tuple[Part, ...],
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
    rng: np.random.Generator, settings: LevelSettings, part: Part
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


def _numbers(part: Part, frames: Array) -> Array:
    numbers = frames.reshape(*frames.shape[:2], -1).astype(jnp.float32)
    if (part.offset, part.scale) == ((0,), (1,)):
        return numbers
    # asinh tames values far beyond those that random play met.
    return jnp.arcsinh(
        (numbers - np.array(part.offset, "float32")) / np.array(part.scale, "float32")
    )


def _categories(part: Part, frames: Array) -> Array:
    codes = frames.reshape(*frames.shape[:2], -1).astype(jnp.int32) - np.array(part.offset, "int32")
    counts = np.broadcast_to(np.array(part.scale, "int32"), codes.shape[-1])
    categories = np.arange(counts.max())
    beyond = jnp.maximum(codes - (counts - 1), 0)[..., None]
    # A code past the last category lights that one more brightly, so that none is lost.
    one_hot = (codes[..., None] - beyond == categories) * (1 + beyond / len(categories))
    if len(part.scale) > 1:
        one_hot = one_hot[..., categories < counts[:, None]]
    features, usual = one_hot.reshape(*frames.shape[:2], -1), np.array(part.frequencies, "float32")
    if not part.frequencies:
        return features
    return (features - usual) / np.sqrt(1 + _RARE_CONTRAST * usual * (1 - usual))


def _image(part: Part, frames: Array) -> Array:
    rows = 2 + part.rows_axis
    image = jnp.moveaxis(frames, (rows, rows + 1), (2, 3))
    offset, scale = (np.array(each, "float32") for each in (part.offset, part.scale))
    return (image.reshape(*image.shape[:4], -1) - offset) / scale


_READERS = {"numbers": _numbers, "categories": _categories, "image": _image}
