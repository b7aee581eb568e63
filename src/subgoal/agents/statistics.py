"""The counts of one episode, which become one row of a run's metrics."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from subgoal.agents.options import Ending
from subgoal.agents.timestep import TimeStep
from subgoal.networks.trees import zeros
from subgoal.tasks.spec import TaskSpec

OPTION_COUNTS = ("reached", "failed", "timed_out", "cut")
"""In the order of `Ending`."""


class EpisodeStatistics(NamedTuple):
    length: Float[Array, ""]
    held: Bool[Array, " goals"]
    options: Float[Array, "endings goals"]
    """How each goal's options ended."""
    counts: Float[Array, "2 goals"]
    """The moves spent pursuing each goal, and the times that it came to hold."""
    sums: Float[Array, " sums"]
    """The controller's gains and costs under named goals, the task's rewards, and the return
    since each goal was first met."""
    rounding: Float[Array, " sums"]
    """What 32 bits have added to those, to take off again (Kahan summation)."""
    misses: Float[Array, " with_arguments"] | None = None
    """How far from its argument each goal's options ended, in all."""

    @property
    def returns(self) -> Float[Array, "... rewards"]:
        return self.sums[..., 2 : -self.held.shape[-1]]

    def times_reached(self, goals: tuple[int, ...]) -> Array:
        return self.options[OPTION_COUNTS.index("reached"), np.array(goals)].sum().astype(int)

    def after_move(
        self, timestep: TimeStep, counts: Array, met: Array, under_goal: Float[Array, " 2"]
    ) -> EpisodeStatistics:
        reward = timestep.rewards[0]
        added = jnp.hstack([under_goal, timestep.rewards, met * reward]) - self.rounding
        sums = self.sums + added
        return self._replace(
            length=self.length + 1,
            counts=self.counts + counts,
            sums=sums,
            rounding=(sums - self.sums) - added,
        )

    def after_option(
        self, goal: Bool[Array, " goals"], ending: Array, misses: Any
    ) -> EpisodeStatistics:
        endings = np.arange(len(OPTION_COUNTS))[:, None] + 1
        total = None if misses is None else self.misses + misses * (ending != Ending.OPEN.value)
        return self._replace(options=self.options + ((endings == ending) & goal), misses=total)

    def as_rows(self, success: Array, cost_toward_goals: Any) -> Float[Array, "envs columns"]:
        """For a batch, in the order of `columns`."""
        (gains, costs), goals, options = self.sums.T[:2], self.held.shape[1], self.options
        rewards, returns = self.returns, self.sums[:, None, -goals:]
        totals = [self.length, rewards[:, 0], success, gains + cost_toward_goals * costs]
        per_goal = jnp.hstack([options.sum(axis=1, keepdims=True), options, self.counts, returns])
        misses = [] if self.misses is None else [self.misses]
        return jnp.column_stack(
            [*totals, rewards[:, 1:], per_goal.mT.reshape(len(success), -1), *misses]
        )


def zero_statistics(spec: TaskSpec) -> EpisodeStatistics:
    goals = len(spec.goal_names)
    sums = zeros("float32", 2 + len(spec.rewards) + goals)
    counts = zeros("float32", len(OPTION_COUNTS), goals), zeros("float32", 2, goals)
    misses = zeros("float32", len(spec.arguments)) if spec.arguments else None
    return EpisodeStatistics(zeros("float32"), zeros("bool", goals), *counts, sums, sums, misses)


def columns(spec: TaskSpec) -> list[str]:
    counts = ("chosen", *OPTION_COUNTS, "moves", "met", "return_after")
    return [
        *("length", "return", "success", "intrinsic"),
        *(f"reward/{name}" for name in spec.rewards[1:]),
        *(f"{count}/{goal}" for goal in spec.goal_names for count in counts),
        *(f"missed_by/{goal}" for goal in spec.spaces),
    ]
