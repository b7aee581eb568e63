"""Keeps a value head's outputs near 1 whatever the rewards' size (PopArt; van Hasselt, 2016)."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from subgoal.learners.batch import PerGoal
from subgoal.learners.returns import mean_per_goal
from subgoal.networks.network import Network

_RATE = 0.05
_LEAST_DEVIATION = 0.1


class PopArt(NamedTuple):
    mean: Float[Array, " goals"]
    variance: Float[Array, " goals"]
    unit: Float[Array, " goals"]
    """The largest reward met so far. Differences far below it are noise."""
    batches: Float[Array, " goals"]

    @property
    def deviation(self) -> Float[Array, " goals"]:
        return jnp.sqrt(self.variance + (_LEAST_DEVIATION * self.unit) ** 2) + 1e-12

    def normalise(self, values: Array) -> Array:
        return (values - self.mean) / self.deviation

    def denormalise(self, outputs: Array) -> Array:
        return self.mean + self.deviation * outputs

    def update(self, targets: PerGoal, weights: PerGoal, rewards: PerGoal) -> PopArt:
        present = weights.sum(axis=(0, 1)) > 0
        batches = self.batches + present
        rate = present * jnp.maximum(_RATE, 1 / jnp.maximum(batches, 1))
        shift = mean_per_goal(targets, weights) - self.mean
        within = mean_per_goal((targets - self.mean - shift) ** 2, weights)
        return PopArt(
            mean=self.mean + rate * shift,
            variance=(1 - rate) * (self.variance + rate * shift**2) + rate * within,
            unit=jnp.maximum(self.unit, jnp.max(jnp.abs(rewards) * (weights > 0), axis=(0, 1))),
            batches=batches,
        )

    def preserve_outputs(self, params: Network, new: PopArt) -> Network:
        """Change the last layer so that the network means under `new` what it meant here."""
        output = params.heads.value.output
        weight = output.weight * (self.deviation / new.deviation)
        bias = new.normalise(self.denormalise(output.bias))
        layer = eqx.tree_at(lambda own: (own.weight, own.bias), output, (weight, bias))
        return eqx.tree_at(lambda own: own.weights.heads.value.output, params, layer)
