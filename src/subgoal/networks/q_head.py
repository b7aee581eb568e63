"""The values of choices, for each goal, on a scale that keeps small ones apart."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.distributions import Categorical, mask_logits
from subgoal.networks.layers import Head

_KNEE = 3


def values_of(outputs: Array) -> Array:
    """Exponential from about 0.1 to 1, on either side of zero. Beyond that it is linear: a value
    that grew in proportion could chase its own target without bound."""
    return jax.nn.softplus(outputs - _KNEE) - jax.nn.softplus(-outputs - _KNEE)


class QHead(eqx.Module):
    """A choice's output is one that all share, as in a dueling head, plus one for each of its
    parts. So the best of a great many choices can be found one part at a time."""

    head: Head
    choices: Categorical = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        widths: tuple[int, ...],
        goals: int,
        choices: Categorical,
        *,
        key: PRNGKeyArray,
    ) -> None:
        self.head = Head(inputs, widths, (goals, choices.outputs + 1), layer_norm=True, key=key)
        self.choices = choices

    def __call__(self, features: Array) -> Float[Array, "... goals outputs"]:
        """The value of each way to choose one part, with the others at their best."""
        shared, own = self._outputs(features)
        parts = self.choices.by_part(own)
        tops = parts.max(axis=-1, keepdims=True)
        others = tops.sum(axis=-2, keepdims=True) - tops
        return values_of(shared[..., None] + (parts + others).reshape(own.shape))

    def taken_and_best(
        self, features: Array, choice: Array, available: Array | None
    ) -> tuple[Float[Array, "... goals"], Float[Array, "... goals"]]:
        """As outputs, to be given to `values_of`."""
        shared, own = self._outputs(features)
        taken = jnp.sum(own * self.choices.embed(choice)[..., None, :], axis=-1)
        best = self.choices.by_part(mask_logits(own, available)).max(axis=-1).sum(axis=-1)
        return shared + taken, shared + best

    def _outputs(self, features: Array) -> tuple[Array, Array]:
        outputs = self.head(features)
        # With many parts, one step of Adam would otherwise move their sum too far.
        return outputs[..., -1], outputs[..., :-1] / np.sqrt(np.size(self.choices.sizes))
