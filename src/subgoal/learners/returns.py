"""Errors and returns along a trace. Whether a return ended is in `discount`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from subgoal.learners.experience import Row

PerGoal = Float[Array, "steps runs goals"]


def one_step_errors(values: Float[Array, "rows runs goals"], trace: Row) -> PerGoal:
    """δ = r + γ v(s') − v(s)."""
    return trace.reward[1:] + trace.discount[1:] * jax.lax.stop_gradient(values[1:]) - values[:-1]


def advantages(errors: PerGoal, discounts: PerGoal, weights: PerGoal, decay: float) -> PerGoal:
    """Sums of later errors, cut short wherever a later step's weight is below 1."""

    def look_back(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        error, discount, weight = step
        advantage = error + discount * decay * later
        return jnp.minimum(weight, 1) * advantage, advantage

    steps = (errors, discounts, weights)
    return jax.lax.scan(look_back, jnp.zeros_like(errors[0]), steps, reverse=True)[1]


def returns_to_go(trace: Row) -> PerGoal:
    """Each choice's return. With no value to bootstrap from, it stops where teaching does."""
    return advantages(trace.reward[1:], trace.discount[1:], trace.teaches[:-1], decay=1)
