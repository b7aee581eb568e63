"""What a head's outputs mean for each kind of choice. Every method takes any leading axes.

`noise` is uniform in (0, 1), so that acting is a pure function of arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array

from subgoal.networks.trees import zeros
from subgoal.tasks.spec import ActionSpec

RULED_OUT = -1e30
"""The logit of an unavailable choice. It is finite, so that 0 times it is 0."""
_UNBOUNDED_REACH = 90
"""Its sinh is past the largest float32."""


@dataclass(frozen=True)
class Categorical:
    outputs: int

    @property
    def width(self) -> int:
        """Of `embed`, and of the noise that `sample` needs."""
        return self.outputs

    @property
    def zero_choice(self) -> Array:
        return zeros("int32")

    def mode(self, logits: Array) -> Array:
        return jnp.argmax(logits, axis=-1)

    def sample(self, logits: Array, noise: Array) -> Array:
        return self.mode(logits - jnp.log(-jnp.log(noise)))

    def log_probability(self, logits: Array, choice: Array) -> Array:
        return jnp.sum(jax.nn.log_softmax(logits) * self.embed(choice), axis=-1)

    def entropy(self, logits: Array) -> Array:
        log_probabilities = jax.nn.log_softmax(logits)
        return -jnp.sum(jnp.exp(log_probabilities) * log_probabilities, axis=-1)

    def barrier(self, logits: Array) -> Array:
        """The mean log-probability of the available choices. It falls without bound as any one
        of them vanishes, which entropy does not."""
        return jnp.mean(jax.nn.log_softmax(logits), axis=-1, where=logits > RULED_OUT)

    def least_deviation(self, outputs: Array) -> None:
        return None

    def embed(self, choice: Array) -> Array:
        return (choice[..., None] == np.arange(self.outputs)).astype(jnp.float32)


@dataclass(frozen=True)
class MultiCategorical:
    """Independent categoricals, padded to one size."""

    sizes: tuple[int, ...]

    @property
    def outputs(self) -> int:
        return len(self.sizes) * max(self.sizes)

    width = outputs

    @property
    def zero_choice(self) -> Array:
        return zeros("int32", len(self.sizes))

    @property
    def _each(self) -> Categorical:
        return Categorical(max(self.sizes))

    def _split(self, flat: Array, padding: float = RULED_OUT) -> Array:
        exists = np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]
        return jnp.where(exists, flat.reshape(*flat.shape[:-1], *exists.shape), padding)

    def mode(self, logits: Array) -> Array:
        return self._each.mode(self._split(logits))

    def sample(self, logits: Array, noise: Array) -> Array:
        return self._each.sample(self._split(logits), self._split(noise, padding=0.5))

    def log_probability(self, logits: Array, choice: Array) -> Array:
        return self._each.log_probability(self._split(logits), choice).sum(axis=-1)

    def entropy(self, logits: Array) -> Array:
        return self._each.entropy(self._split(logits)).sum(axis=-1)

    def barrier(self, logits: Array) -> Array:
        return self._each.barrier(self._split(logits)).sum(axis=-1)

    def least_deviation(self, outputs: Array) -> None:
        return None

    def embed(self, choice: Array) -> Array:
        return self._each.embed(choice).reshape(*choice.shape[:-1], -1)


@dataclass(frozen=True)
class Gaussian:
    """Independent normals, in units where the action's range is -1 to 1."""

    width: int
    unbounded: tuple[bool, ...] = ()

    @property
    def outputs(self) -> int:
        return 2 * self.width

    @property
    def zero_choice(self) -> Array:
        return zeros("float32", self.width)

    def _split(self, outputs: Array) -> tuple[Array, Array]:
        """The mean, kept near the range, and the log of a deviation from 0.03 to 1."""
        mean, spread = jnp.split(outputs, 2, axis=-1)
        reach = np.where(self.unbounded or False, _UNBOUNDED_REACH, 2).astype(np.float32)
        return jnp.tanh(mean / reach) * reach, -3.5 * jax.nn.sigmoid(spread - 1.5)

    def mode(self, outputs: Array) -> Array:
        return self._split(outputs)[0]

    def sample(self, outputs: Array, noise: Array) -> Array:
        mean, log_deviation = self._split(outputs)
        return mean + jnp.exp(log_deviation) * ndtri(noise)

    def log_probability(self, outputs: Array, choice: Array) -> Array:
        mean, log_deviation = self._split(outputs)
        standard = (choice - mean) * jnp.exp(-log_deviation)
        return -jnp.sum(standard**2 / 2 + log_deviation + np.log(2 * np.pi) / 2, axis=-1)

    def entropy(self, outputs: Array) -> Array:
        return jnp.sum(self._split(outputs)[1] + np.log(2 * np.pi * np.e) / 2, axis=-1)

    def barrier(self, outputs: Array) -> Array:
        """The deviation has a floor, so nothing more is needed."""
        return jnp.zeros(outputs.shape[:-1])

    def least_deviation(self, outputs: Array) -> Array:
        return jnp.exp(self._split(outputs)[1].min(axis=-1))

    def embed(self, choice: Array) -> Array:
        return choice


@dataclass(frozen=True)
class Product:
    """Independent distributions, for nested actions. A choice is all of theirs, as floats."""

    parts: tuple["Distribution", ...]

    @property
    def outputs(self) -> int:
        return sum(part.outputs for part in self.parts)

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @property
    def zero_choice(self) -> Array:
        return zeros("float32", sum(part.zero_choice.size for part in self.parts))

    def _split(self, outputs: Array, *others: list[Array]) -> Iterator[tuple[Any, ...]]:
        own = _cut(outputs, [part.outputs for part in self.parts])
        return zip(self.parts, own, *others, strict=True)

    def _choices(self, choice: Array) -> list[Array]:
        return _cut(choice, [part.zero_choice.size for part in self.parts])

    def mode(self, outputs: Array) -> Array:
        return _join([part.mode(own) for part, own in self._split(outputs)])

    def sample(self, outputs: Array, noise: Array) -> Array:
        noises = _cut(noise, [part.width for part in self.parts])
        return _join([part.sample(*own) for part, *own in self._split(outputs, noises)])

    def log_probability(self, outputs: Array, choice: Array) -> Array:
        parts = self._split(outputs, self._choices(choice))
        return _total([part.log_probability(*own) for part, *own in parts])

    def entropy(self, outputs: Array) -> Array:
        return _total([part.entropy(own) for part, own in self._split(outputs)])

    def barrier(self, outputs: Array) -> Array:
        return _total([part.barrier(own) for part, own in self._split(outputs)])

    def least_deviation(self, outputs: Array) -> Array | None:
        each = (part.least_deviation(own) for part, own in self._split(outputs))
        found = [deviation for deviation in each if deviation is not None]
        return jnp.stack(found).min(axis=0) if found else None

    def embed(self, choice: Array) -> Array:
        pairs = zip(self.parts, self._choices(choice), strict=True)
        return _join([part.embed(own) for part, own in pairs])


def _cut(array: Array, sizes: list[int]) -> list[Array]:
    return jnp.split(array, np.cumsum(sizes[:-1], dtype=int), axis=-1)


def _join(arrays: list[Array]) -> Array:
    return jnp.concatenate(arrays, axis=-1, dtype=jnp.float32)


def _total(arrays: list[Array]) -> Array:
    return sum(arrays[1:], arrays[0])


Distribution = Categorical | MultiCategorical | Gaussian | Product


def over_actions(actions: ActionSpec) -> Distribution:
    return Categorical(int(actions.scale[0])) if actions.kind == "discrete" else _over_all(actions)


def _over_all(actions: ActionSpec) -> Distribution:
    """One whose choice is a vector."""
    if actions.parts:
        return Product(tuple(_over_all(part) for part in actions.parts if part.size))
    if actions.kind == "continuous":
        return Gaussian(actions.size, actions.unbounded)
    return MultiCategorical(tuple(map(int, actions.scale)))


def mask_logits(outputs: Array, available: Array | None) -> Array:
    """Rule out the choices that are not available."""
    return outputs if available is None else jnp.where(available, outputs, RULED_OUT)
