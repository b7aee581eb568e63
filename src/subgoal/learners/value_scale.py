"""Keeps a value head's outputs near 1 whatever the rewards' size (PopArt; van Hasselt, 2016)."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from subgoal.networks.network import Network

_RATE = 0.05
_LEAST_SPREAD = 0.1
_TINY = 1e-12


class ValueScale(NamedTuple):
    """One entry per goal."""

    centre: Float[Array, " goals"]
    variance: Float[Array, " goals"]
    unit: Float[Array, " goals"]
    """The largest reward met so far. Differences far below it are noise."""
    batches: Float[Array, " goals"]

    @property
    def spread(self) -> Float[Array, " goals"]:
        return jnp.sqrt(self.variance + (_LEAST_SPREAD * self.unit) ** 2) + _TINY

    def restore(self, outputs: Array) -> Array:
        return self.centre + self.spread * outputs

    def standardise(self, values: Array) -> Array:
        return (values - self.centre) / self.spread

    def follow(self, targets: Array, weights: Array, rewards: Array) -> "ValueScale":
        """Move toward a batch whose axes are steps, runs and goals."""
        present = weights.sum(axis=(0, 1)) > 0
        batches = self.batches + present
        rate = present * jnp.maximum(_RATE, 1 / jnp.maximum(batches, 1))
        shift = weighted_mean(targets, weights) - self.centre
        within = weighted_mean((targets - self.centre - shift) ** 2, weights)
        return ValueScale(
            centre=self.centre + rate * shift,
            variance=(1 - rate) * (self.variance + rate * shift**2) + rate * within,
            unit=jnp.maximum(self.unit, jnp.max(jnp.abs(rewards) * (weights > 0), axis=(0, 1))),
            batches=batches,
        )

    def hand_over(self, network: Network, new: "ValueScale") -> Network:
        """Change the last layer so that the network means under `new` what it meant here."""
        assert network.values is not None
        output = network.values.output
        weight = output.weight * (self.spread / new.spread)
        bias = new.standardise(self.restore(output.bias))
        return eqx.tree_at(
            lambda net: (net.values.output.weight, net.values.output.bias), network, (weight, bias)
        )


def weighted_mean(values: Array, weights: Array) -> Float[Array, " goals"]:
    return jnp.sum(values * weights, axis=(0, 1)) / (weights.sum(axis=(0, 1)) + _TINY)
