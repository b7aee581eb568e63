"""The values of choices, for each goal, on a scale that keeps small ones apart."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.distributions import Categorical, mask_logits
from subgoal.networks.layers import Head

_KNEE = 3
OUTPUT_OF_ONE = _KNEE + math.log(math.e - 1)
"""Its value is 1, very nearly."""


def values_of(outputs: Array) -> Array:
    """Exponential from about 0.1 to 1, on either side of zero. Beyond that it is linear: a value
    that grew in proportion could chase its own target without bound."""
    return jax.nn.softplus(outputs - _KNEE) - jax.nn.softplus(-outputs - _KNEE)


class QOutputs(eqx.Module):
    """A choice's output is one that all share, as in a dueling head, plus one for each of its
    parts. So the best of a great many choices can be found one part at a time."""

    shared: Float[Array, "... goals"]
    own: Float[Array, "... goals outputs"]
    extra: Float[Array, "... goals extra"]
    """For scoring arguments."""
    choices: Categorical = eqx.field(static=True)

    def values(self) -> Float[Array, "... goals outputs"]:
        """The value of each way to choose one part, with the others at their best."""
        parts = self.choices.by_part(self.own)
        tops = parts.max(axis=-1, keepdims=True)
        others = tops.sum(axis=-2, keepdims=True) - tops
        return values_of(self.shared[..., None] + (parts + others).reshape(self.own.shape))

    def taken(self, choice: Array) -> Float[Array, "... goals"]:
        """As an output, to be given to `values_of`. So is `best`."""
        return self.shared + jnp.sum(self.own * self.choices.embed(choice)[..., None, :], axis=-1)

    def best(self, available: Array | None) -> Float[Array, "... goals"]:
        parts = self.choices.by_part(mask_logits(self.own, available))
        return self.shared + parts.max(axis=-1).sum(axis=-1)

    def at_best_of(self, other: QOutputs, available: Array | None) -> Float[Array, "... goals"]:
        """For the choice that the `other` outputs favour."""
        picks = self.choices.by_part(mask_logits(other.own, available)).argmax(axis=-1)
        own = jnp.take_along_axis(self.choices.by_part(self.own), picks[..., None], axis=-1)
        return self.shared + own.sum(axis=(-2, -1))


class QHead(eqx.Module):
    head: Head
    choices: Categorical = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        widths: tuple[int, ...],
        goals: int,
        choices: Categorical,
        extra: int = 0,
        *,
        key: PRNGKeyArray,
    ) -> None:
        shape = goals, choices.outputs + 1 + extra
        self.head, self.choices = Head(inputs, widths, shape, layer_norm=True, key=key), choices

    def __call__(self, features: Array) -> QOutputs:
        outputs, count = self.head(features), self.choices.outputs
        # With many parts, one step of Adam would otherwise move their sum too far.
        own = outputs[..., :count] / np.sqrt(np.size(self.choices.sizes))
        return QOutputs(outputs[..., count], own, outputs[..., count + 1 :], self.choices)
