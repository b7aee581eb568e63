"""What a learner learns from: traces, with rewards worked out for every goal just now."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from subgoal.learners.spec import LevelSpec
from subgoal.learners.transition import Feedback, Transition
from subgoal.networks.inputs import Inputs

PerGoal = Float[Array, "time batch goals"]


class Batch(eqx.Module):
    """Steps to learn from. Every array starts with axes of time and batch.

    Attributes:
        trace: The raw transitions. It has one more than there are steps, to bootstrap from.
        reward: What each step earned toward each of the level's goals.
        discount: What the next value is worth to the step; 0 where that goal's return ends.
        loss_mask: The goals that may learn from each step.
        spec: The level's sizes.
        wanted: For each goal, the argument that a whole trace is replayed toward. A goal with an
            argument comes several times among `spec.goals`, once for each.
        led_there: The steps after which that argument came to hold, if it is a position.
    """

    trace: Transition
    reward: PerGoal
    discount: PerGoal
    loss_mask: Bool[Array, "time batch goals"]
    spec: LevelSpec = eqx.field(static=True)
    wanted: Float[Array, "batch goals size"] | None = None
    led_there: Bool[Array, "rows batch goals"] | None = None

    @property
    def inputs(self) -> Inputs:
        """What the level saw, along the whole trace."""
        return self.spec.inputs.read(self.trace.frames, self.trace.context, self.trace.achieved)

    @property
    def feedback(self) -> Feedback:
        """The facts of what followed each step's choice."""
        return jax.tree.map(lambda leaf: leaf[1:], self.trace.feedback)

    def log_probability(self, logits: Float[Array, "rows batch goals outputs"]) -> PerGoal:
        """Of each step's choice, under each goal's `logits`."""
        choices = self.trace.choice[: len(self.reward), :, None]
        return self.spec.distribution.log_probability(logits[: len(choices)], choices)

    def mean(self, values: PerGoal) -> Float[Array, ""]:
        """Of the `values` under the loss mask; 0 if there are none."""
        return jnp.where(self.loss_mask, values, 0).sum() / jnp.maximum(self.loss_mask.sum(), 1)


def relabel(
    trace: Transition, spec: LevelSpec, gamma: float, semi_markov: bool, all_goals: bool
) -> Batch:
    """A trace as steps toward the level's goals. Their rewards are left to a `Reward`.

    A step is for the goal that was pursued. With `all_goals` it is also for every other goal that
    was still open, and for which the same choice was on offer.
    """
    goals = np.array(spec.goals)
    taught = trace.goal[..., None] == np.arange(len(goals))
    if all_goals:
        open_ = ~(trace.reached | trace.failed)[..., goals]
        if spec.height and trace.available is not None:
            chosen = spec.distribution.embed(trace.choice)[:, :, None]
            open_ &= jnp.any(trace.available * chosen, axis=-1)
        taught |= open_
    # A choice that made no move still costs one γ.
    moves = (
        jnp.maximum(trace.feedback.moves[1:, :, None], 1) if semi_markov and spec.spans_moves else 1
    )
    discount = jnp.where(trace.feedback.ended[1:], 0, gamma**moves)
    loss_mask = (taught & trace.valid[..., None])[:-1]
    return Batch(trace, jnp.zeros_like(discount), discount, loss_mask, spec)
