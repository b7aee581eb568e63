"""What a head's outputs mean for each kind of choice. Every method takes any leading axes.

`noise` is uniform in (0, 1), so that acting is a pure function of arrays.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array

from subgoal.networks.blanks import blank
from subgoal.settings.outline import Actions

RULED_OUT = -1e30
"""The logit of an unavailable choice. It is finite, so that 0 times it is 0."""


@dataclass(frozen=True)
class Categorical:
    outputs: int

    @property
    def width(self) -> int:
        """Of `embed`, and of the noise that `sample` needs."""
        return self.outputs

    @property
    def no_choice(self) -> Array:
        return blank("int32")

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
    def no_choice(self) -> Array:
        return blank("int32", len(self.sizes))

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

    def embed(self, choice: Array) -> Array:
        return self._each.embed(choice).reshape(*choice.shape[:-1], -1)


@dataclass(frozen=True)
class Gaussian:
    """Independent normals, in units where the action's range is -1 to 1."""

    width: int

    @property
    def outputs(self) -> int:
        return 2 * self.width

    @property
    def no_choice(self) -> Array:
        return blank("float32", self.width)

    def _split(self, outputs: Array) -> tuple[Array, Array]:
        """The mean, kept near the range, and the log of a deviation from 0.03 to 1."""
        mean, spread = jnp.split(outputs, 2, axis=-1)
        return 2 * jnp.tanh(mean / 2), -3.5 * jax.nn.sigmoid(spread - 1.5)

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

    def embed(self, choice: Array) -> Array:
        return choice


Distribution = Categorical | MultiCategorical | Gaussian


def over_actions(actions: Actions) -> Distribution:
    if actions.kind == "continuous":
        return Gaussian(len(actions.scale))
    sizes = tuple(map(int, actions.scale))
    return Categorical(sizes[0]) if actions.kind == "discrete" else MultiCategorical(sizes)


def restrict(outputs: Array, available: Array | None) -> Array:
    """Rule out the choices that are not available."""
    return outputs if available is None else jnp.where(available, outputs, RULED_OUT)
