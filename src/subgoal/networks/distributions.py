"""What a head's outputs mean for each kind of choice. Every method takes any leading axes.

`noise` is uniform in (0, 1), so that acting is a pure function of arrays.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike

from subgoal.networks.trees import zeros
from subgoal.tasks.spec import ActionSpec

RULED_OUT = -1e30
"""The logit of an unavailable choice. It is finite, so that 0 times it is 0."""
_UNBOUNDED_REACH = 90
"""Its sinh is past the largest float32."""


@dataclass(frozen=True)
class Categorical:
    """One of so many choices. A tuple of `sizes` gives independent ones, padded to the largest."""

    sizes: int | tuple[int, ...]

    @property
    def outputs(self) -> int:
        return int(np.size(self.sizes) * np.max(self.sizes))

    width = outputs
    """Of `embed`, and of the noise that `sample` needs."""

    @property
    def zero_choice(self) -> Array:
        return zeros("int32", *np.shape(self.sizes))

    def mode(self, logits: Array) -> Array:
        return jnp.argmax(self._split(logits), axis=-1)

    def sample(self, logits: Array, noise: Array) -> Array:
        return self.mode(logits - jnp.log(-jnp.log(noise)))

    def log_probability(self, logits: Array, choice: Array) -> Array:
        log_probabilities = jax.nn.log_softmax(self._split(logits))
        return self._total(jnp.sum(log_probabilities * self._one_hot(choice), axis=-1))

    def entropy(self, logits: Array) -> Array:
        log_probabilities = jax.nn.log_softmax(self._split(logits))
        return -self._total(jnp.sum(jnp.exp(log_probabilities) * log_probabilities, axis=-1))

    def log_deviations(self, logits: Array) -> list[Array]:
        """Of the Gaussians among its parts."""
        return []

    def by_part(self, logits: Array) -> Array:
        """With an axis of its independent choices before the last, even if there is one."""
        return self._split(logits).reshape(*logits.shape[:-1], np.size(self.sizes), -1)

    def embed(self, choice: Array) -> Array:
        return jax.lax.collapse(self._one_hot(choice), -1 - np.ndim(self.sizes))

    def _one_hot(self, choice: Array) -> Array:
        return (choice[..., None] == np.arange(np.max(self.sizes))).astype(jnp.float32)

    def _split(self, logits: Array) -> Array:
        if isinstance(self.sizes, int):
            return logits
        exists = np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]
        return mask_logits(logits.reshape(*logits.shape[:-1], *exists.shape), exists)

    def _total(self, each: Array) -> Array:
        return each if isinstance(self.sizes, int) else each.sum(axis=-1)


@dataclass(frozen=True)
class Binned(Categorical):
    """Independent choices, each of one of its evenly spaced numbers. A choice holds the numbers."""

    firsts: tuple[float, ...]
    spacings: tuple[float, ...]

    @property
    def zero_choice(self) -> Array:
        return zeros("float32", len(self.firsts))

    def mode(self, logits: Array) -> Array:
        return jnp.array(self.firsts) + jnp.array(self.spacings) * super().mode(logits)

    def _one_hot(self, choice: Array) -> Array:
        bins = (choice - jnp.array(self.firsts)) / jnp.array(self.spacings)
        return super()._one_hot(jnp.round(bins))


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

    def log_deviations(self, outputs: Array) -> list[Array]:
        return [self._split(outputs)[1]]

    def embed(self, choice: Array) -> Array:
        return choice


@dataclass(frozen=True)
class Product:
    """Independent distributions, for nested actions. A choice is all of theirs, as floats."""

    parts: tuple[Distribution, ...]

    @property
    def outputs(self) -> int:
        return sum(part.outputs for part in self.parts)

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @property
    def zero_choice(self) -> Array:
        return zeros("float32", sum(part.zero_choice.size for part in self.parts))

    def _split(self, outputs: Array, *others: list[Array]) -> Any:
        own = _cut(outputs, [part.outputs for part in self.parts])
        return zip(self.parts, own, *others, strict=True)

    def _choices(self, choice: Array) -> list[Array]:
        return _cut(choice, [part.zero_choice.size for part in self.parts])

    def mode(self, outputs: Array) -> Array:
        return _join([part.mode(own) for part, own in self._split(outputs)])

    def sample(self, outputs: Array, noise: Array) -> Array:
        noises = _cut(noise, [part.width for part in self.parts])
        return _join([part.sample(*own) for part, *own in self._split(outputs, noises)])

    def log_probability(self, outputs: Array, choice: Array) -> Any:
        parts = self._split(outputs, self._choices(choice))
        return sum(part.log_probability(*own) for part, *own in parts)

    def entropy(self, outputs: Array) -> Any:
        return sum(part.entropy(own) for part, own in self._split(outputs))

    def log_deviations(self, outputs: Array) -> list[Array]:
        return [each for part, own in self._split(outputs) for each in part.log_deviations(own)]

    def embed(self, choice: Array) -> Array:
        pairs = zip(self.parts, self._choices(choice), strict=True)
        return _join([part.embed(own) for part, own in pairs])


def _cut(array: Array, sizes: list[int]) -> list[Array]:
    return jnp.split(array, np.cumsum(sizes[:-1], dtype=int), axis=-1)


def _join(arrays: list[Array]) -> Array:
    return jnp.concatenate(arrays, axis=-1, dtype=jnp.float32)


Distribution = Categorical | Gaussian | Product


def over_actions(actions: ActionSpec, nested: bool = False) -> Distribution:
    if actions.parts:
        return Product(tuple(over_actions(part, True) for part in actions.parts if part.size))
    if actions.kind == "continuous":
        return Gaussian(actions.size, actions.unbounded)
    sizes = tuple(map(int, actions.scale))
    return Categorical(sizes[0] if actions.kind == "discrete" and not nested else sizes)


def in_bins(actions: ActionSpec, bins: int) -> Categorical:
    """For a learner that has to list its choices. Continuous actions get so many `bins` each."""
    if isinstance(own := over_actions(actions), Categorical):
        return own

    def each(part: ActionSpec) -> list[tuple[int, float, float]]:
        if part.kind == "continuous":
            return [(bins, -1.0, 2 / (bins - 1))] * part.size
        nested = [row for inner in part.parts for row in each(inner)]
        return nested + [(int(size), 0.0, 1.0) for size in part.scale]

    return Binned(*zip(*each(actions), strict=True))


def mask_logits(outputs: Array, available: ArrayLike | None) -> Array:
    """Rule out the choices that are not available."""
    return outputs if available is None else jnp.where(available, outputs, RULED_OUT)
