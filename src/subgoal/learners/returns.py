"""Errors and returns along a batch, all [time, batch, goal]. A discount of 0 ends a return."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from subgoal.learners.batch import Batch, PerGoal

_TINY = 1e-12


def td_errors(values: Float[Array, "rows batch goals"], batch: Batch) -> PerGoal:
    """δ = r + γ v(s') − v(s), with no gradient through v(s').

    Args:
        values: Of the whole trace, so one more than there are steps.
        batch: Gives the rewards and the discounts.
    """
    return batch.reward + batch.discount * jax.lax.stop_gradient(values[1:]) - values[:-1]


def gae(errors: PerGoal, discounts: PerGoal, weights: PerGoal, decay: float) -> PerGoal:
    """Generalised advantage estimates (GAE; Schulman, 2016).

    Args:
        errors: TD errors.
        discounts: As `Batch.discount`.
        weights: How much of each step is passed back to the one before. A loss mask gives plain
            GAE, importance ratios V-trace (Espeholt, 2018), and greedy steps Watkins's Q(λ).
        decay: λ.
    """

    def look_back(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        error, discount, weight = step
        advantage = error + discount * decay * later
        return jnp.minimum(weight, 1) * advantage, advantage

    steps = (errors, discounts, weights)
    return jax.lax.scan(look_back, jnp.zeros_like(errors[0]), steps, reverse=True)[1]


def returns_to_go(batch: Batch) -> PerGoal:
    """Monte Carlo returns. With no value to bootstrap from, they stop where the loss mask does."""
    return gae(batch.reward, batch.discount, batch.loss_mask, decay=1)


def mean_per_goal(values: PerGoal, weights: PerGoal) -> Float[Array, " goals"]:
    return jnp.sum(values * weights, axis=(0, 1)) / (weights.sum(axis=(0, 1)) + _TINY)


def explained_variance(targets: Array, values: Array, weights: Array, scale: Any = 1) -> Array:
    """1 − Var(targets − values) / Var(targets), within each goal, and in units of its `scale`.

    It is NaN if the targets do not vary.
    """
    both = jnp.where(weights > 0, jnp.stack([targets - values, targets]) / scale, 0)
    centred = both - jax.vmap(mean_per_goal, (0, None))(both, weights)[:, None, None]
    unexplained, total = jnp.sum(weights * centred**2, axis=(1, 2, 3))
    varies = total > 1e-10 * jnp.sum(weights * both[1] ** 2)
    return jnp.where(varies, 1 - unexplained / total, jnp.nan)
