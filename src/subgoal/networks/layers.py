"""Dense and convolutional layers. They take any leading axes."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from msgspec import Meta

from subgoal.compiling import as_key
from subgoal.networks.trees import zeros

Width = Annotated[int, Meta(ge=1, le=8192)]
_RELU_GAIN = 2**0.5


def _generator(key: PRNGKeyArray) -> np.random.Generator:
    """First weights are drawn in NumPy. JAX would compile a program for every shape."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def keys_from(key: PRNGKeyArray) -> Iterator[PRNGKeyArray]:
    """`jax.random.split`, without end and without compiling."""
    generator = _generator(key)
    while True:
        yield as_key(generator.integers(2**32, size=2, dtype="uint32"))


class Dense(eqx.Module):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(
        self, inputs: int, outputs: int, gain: float = _RELU_GAIN, *, key: PRNGKeyArray
    ) -> None:
        normal: Any = _generator(key).standard_normal((inputs, outputs), np.float32)
        self.weight = normal * np.float32(gain / max(inputs, 1) ** 0.5)
        self.bias = zeros("float32", outputs)

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return x @ self.weight + self.bias


class MLP(eqx.Module):
    """Dense layers, each followed by ReLU. With no widths it changes nothing."""

    layers: tuple[Dense, ...]
    layer_norm: bool = eqx.field(static=True)
    size: int = eqx.field(static=True)

    def __init__(
        self, inputs: int, widths: tuple[int, ...], layer_norm: bool = False, *, key: PRNGKeyArray
    ) -> None:
        sizes = zip((inputs, *widths), widths, keys_from(key), strict=False)
        self.layers = tuple(Dense(before, after, key=own) for before, after, own in sizes)
        self.layer_norm, self.size = layer_norm, (inputs, *widths)[-1]

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... size"]:
        for layer in self.layers:
            x = layer(x)
            x = jax.nn.relu(jax.nn.standardize(x) if self.layer_norm else x)
        return x


class Head(eqx.Module):
    """Hidden layers, then outputs of a given `shape`, whose first axis is usually the goals.

    It starts out at zero, so that no choice is preferred and no reward is imagined.
    """

    hidden: MLP
    output: Dense
    shape: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        widths: tuple[int, ...],
        shape: tuple[int, ...],
        layer_norm: bool = False,
        *,
        key: PRNGKeyArray,
    ) -> None:
        self.hidden, self.shape = MLP(inputs, widths, layer_norm, key=key), shape
        self.output = Dense(self.hidden.size, math.prod(shape), gain=0, key=key)

    def __call__(self, features: Float[Array, "... inputs"]) -> Array:
        return self.output(self.hidden(features)).reshape(*features.shape[:-1], *self.shape)


class Convolution(eqx.Module):
    """Patches times a matrix, then ReLU. XLA's own convolution is far slower in a CPU loop."""

    dense: Dense
    kernel: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, *, key: PRNGKeyArray
    ) -> None:
        self.dense = Dense(kernel * kernel * inputs, outputs, key=key)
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
