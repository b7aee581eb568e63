"""What a learner or a reward knows of the level that it serves, and of how far training is."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.learners.repertoire import Repertoire
from subgoal.networks.distributions import Distribution
from subgoal.networks.inputs import InputSpec
from subgoal.tasks.spec import ArgumentSpec, TaskSpec

_FADING_PER_EPISODE = 0.02
_MEDIAN_TICKS = 100


class WithArgument(NamedTuple):
    """A goal that has one."""

    place: int
    """Among the level's goals, or among its choices."""
    number: int
    """Among the task's goals with arguments."""
    space: ArgumentSpec


@dataclass(frozen=True)
class LevelSpec:
    """The sizes of one level."""

    task: TaskSpec
    height: int
    """0 for the controller, which picks actions. Those above pick goals."""
    goals: tuple[int, ...]
    """What it can be asked to pursue, by place in `task.goal_names`. It has outputs for each."""
    choices: tuple[int, ...]
    """The goals of the level below, which it picks from. The controller has none."""
    inputs: InputSpec
    distribution: Distribution
    """Over its choices. It has `outputs`, `mode`, `sample`, `log_probability` and `entropy`."""
    envs: int
    period: int
    """The most transitions that an environment adds between two chances to learn."""
    longest_episode: int
    """In this level's choices."""
    milestones: tuple[int, ...] = ()
    """The named goals, for a flat agent that sees their tests."""
    records_events: bool = False
    counts_visits: bool = False
    repeat: int = 1
    """The most moves that a controller's choice lasts."""

    @property
    def spans_moves(self) -> bool:
        """Whether a choice may last more than one."""
        return self.height > 0 or self.repeat > 1

    @property
    def pursued_arguments(self) -> list[WithArgument]:
        return self._with_arguments(self.goals)

    @property
    def chosen_arguments(self) -> list[WithArgument]:
        return self._with_arguments(self.choices)

    def _with_arguments(self, goals: tuple[int, ...]) -> list[WithArgument]:
        return [
            WithArgument(goals.index(goal), number, space)
            for number, (goal, space) in enumerate(self.task.arguments.items())
            if goal in goals
        ]

    @property
    def is_own(self) -> Bool[np.ndarray, " goals"]:
        """Which of its goals is the task's own reward. If one is, it is the last."""
        return np.equal(self.goals, len(self.task.goals))


class Averages(NamedTuple):
    """What the task has been like lately."""

    largest: Float[Array, " rewards"]
    """The size of each of its rewards, at most."""
    usual: Float[Array, " rewards"]
    """The median of each on a move."""
    cuts: Float[Array, ""]
    moves: Float[Array, ""]
    largest_return: Float[Array, " rewards"] | None = None
    """The size of each, summed over an episode so far, at most. Only among positions."""

    @property
    def cuts_per_move(self) -> Array:
        """The chance that a move runs out of time."""
        return self.cuts / (self.moves + 1)

    def after(
        self, ticks: Array, moves: Array, over: Array, cut: Array, rewards: Array
    ) -> Averages:
        """One more step of the batch."""
        median = jnp.nanmedian(jnp.where(moves[:, None] > 0, rewards, jnp.nan), axis=0)
        change = jnp.nan_to_num(median - self.usual)
        fading = (1 - _FADING_PER_EPISODE) ** over.sum()
        return self._replace(
            largest=jnp.maximum(self.largest, jnp.abs(rewards).max(axis=0)),
            usual=self.usual + change / jnp.clip(ticks, 1, _MEDIAN_TICKS),
            cuts=self.cuts * fading + jnp.sum(over & cut),
            moves=self.moves * fading + moves.sum(),
        )

    def with_returns(self, returns: Float[Array, "envs rewards"]) -> Averages:
        if self.largest_return is None:
            return self
        return self._replace(largest_return=jnp.maximum(self.largest_return, abs(returns).max(0)))


class Progress(NamedTuple):
    """What schedules go by. None is a share of the budget, so that a run can be extended."""

    steps: Int[Array, ""]
    episodes: Int[Array, ""]
    largest_reward: Float[Array, ""]
    ticks: Int[Array, ""]
    """Calls of `act` on the batch; it numbers the random streams."""
    stored: Int[Array, ""] | None = None
    """The transitions that the level in question has written."""
    averages: Averages | None = None
    """With `goals.pay=discounts`."""
    served: Int[Array, " levels"] | None = None
    """With `goals.wait`: for each level below the top, the moves of its options that went well."""
    repertoire: Repertoire | None = None
    """If a level chooses arguments."""

    def after(self, moves: Array, over: Array, terminated: Array, rewards: Array) -> Progress:
        """One more step of the batch. Each argument has an axis of environments."""
        seen = self.averages
        return self._replace(
            steps=self.steps + moves.sum(),
            episodes=self.episodes + over.sum(),
            largest_reward=jnp.maximum(self.largest_reward, jnp.abs(rewards[:, 0]).max()),
            ticks=self.ticks + 1,
            averages=seen and seen.after(self.ticks, moves, over, ~terminated, rewards),
        )
