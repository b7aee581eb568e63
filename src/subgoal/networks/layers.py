"""Dense and convolutional layers. They take any leading axes."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.zeros import zeros

RELU_GAIN = 2**0.5


def draw_weights(rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Any:
    weights = rng.standard_normal((inputs, outputs), np.float32)
    return weights * np.float32(gain / max(inputs, 1) ** 0.5)


class Dense(eqx.Module):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> None:
        self.weight = draw_weights(rng, inputs, outputs, gain)
        self.bias = zeros("float32", outputs)

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return x @ self.weight + self.bias


class Perceptron(eqx.Module):
    """Dense layers, each followed by ReLU. With no widths it changes nothing."""

    layers: tuple[Dense, ...]
    normalise: bool = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        inputs: int,
        widths: tuple[int, ...],
        normalise: bool = False,
    ) -> None:
        sizes = zip((inputs, *widths), widths, strict=False)
        self.layers = tuple(Dense(rng, *pair, RELU_GAIN) for pair in sizes)
        self.normalise, self.width = normalise, (inputs, *widths)[-1]

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... width"]:
        for layer in self.layers:
            x = layer(x)
            x = jax.nn.relu(jax.nn.standardize(x) if self.normalise else x)
        return x


class Convolution(eqx.Module):
    """Patches times a matrix, then ReLU. XLA's own convolution is far slower in a CPU loop."""

    dense: Dense
    kernel: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __init__(
        self, rng: np.random.Generator, inputs: int, outputs: int, kernel: int, stride: int
    ) -> None:
        self.dense = Dense(rng, kernel * kernel * inputs, outputs, RELU_GAIN)
        self.kernel, self.stride = kernel, stride

    def output_side(self, side: int) -> int:
        """Enough windows to reach the far edge. The last may hang over it."""
        return math.ceil((side - max(self.kernel, self.stride)) / self.stride) + 1

    def __call__(
        self, *images: Float[Array, "... rows columns channels"]
    ) -> Float[Array, "... fewer_rows fewer_columns outputs"]:
        """Several images count as one with all their channels. Interleaving them would be slow."""
        features = self.dense.bias
        for image, weight in zip(images, jnp.split(self.dense.weight, len(images)), strict=True):
            # Columns and channels first, so that each patch is a few contiguous strips.
            patches = self._windows(self._windows(image, axis=-2), axis=-3)
            features = features + patches.reshape(-1, len(weight)) @ weight
        return jax.nn.relu(features).reshape(*patches.shape[:-1], -1)

    def _windows(self, image: Array, axis: int) -> Array:
        reach = (self.output_side(image.shape[axis]) - 1) * self.stride + 1
        padding = [(0, 0)] * image.ndim
        padding[axis] = (0, max(0, reach + self.kernel - 1 - image.shape[axis]))
        image = jnp.pad(image, padding)
        if self.kernel == self.stride:
            # Windows that do not overlap are only a change of shape.
            apart = image.reshape(*image.shape[:axis], -1, self.kernel, *image.shape[axis:][1:])
            apart = jnp.moveaxis(apart, axis, -2)
            return apart.reshape(*apart.shape[:-2], -1)
        shifted = [
            jax.lax.slice_in_dim(image, start, start + reach, self.stride, axis)
            for start in range(self.kernel)
        ]
        return jnp.concatenate(shifted, axis=-1)
