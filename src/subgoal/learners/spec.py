"""What a learner or a reward knows of the level that it serves, and of how far training is."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from subgoal.networks.distributions import Distribution
from subgoal.networks.inputs import InputSpec
from subgoal.tasks.spec import TaskSpec

_RELIABILITY_RATE = 0.02
_MEDIAN_TICKS = 100
_STREAK = 5
"""An episode counts as practice with the chance that this many more would go well too."""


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
    records_events: bool = False
    counts_visits: bool = False

    @property
    def own_goal(self) -> bool:
        """Whether the last of its goals is the task's own reward."""
        return len(self.task.goals) in self.goals


class Averages(NamedTuple):
    """What the task has been like lately."""

    largest: Float[Array, " rewards"]
    """The size of each of its rewards, at most."""
    usual: Float[Array, " rewards"]
    """The median of each on a move."""
    cuts: Float[Array, ""]
    moves: Float[Array, ""]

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
        fading = (1 - _RELIABILITY_RATE) ** over.sum()
        return Averages(
            largest=jnp.maximum(self.largest, jnp.abs(rewards).max(axis=0)),
            usual=self.usual + change / jnp.clip(ticks, 1, _MEDIAN_TICKS),
            cuts=self.cuts * fading + jnp.sum(over & cut),
            moves=self.moves * fading + moves.sum(),
        )


class Progress(NamedTuple):
    """What schedules go by. None is a share of the budget, so that a run can be extended."""

    steps: Int[Array, ""]
    episodes: Int[Array, ""]
    reliability: Float[Array, ""]
    """The recent share of episodes that earned a reward, or paid costs and terminated."""
    practised: Float[Array, ""]
    """Such episodes so far. They hardly count while they could be luck."""
    largest_reward: Float[Array, ""]
    ticks: Int[Array, ""]
    """Calls of `act` on the batch; it numbers the random streams."""
    stored: Int[Array, ""] | None = None
    """The transitions that the level in question has written."""
    averages: Averages | None = None
    """With `goals.pay=discounts`."""

    def after(self, moves: Array, over: Array, went_well: Array, rewards: Array) -> Progress:
        """One more step of the batch. Each argument has an axis of environments."""
        ended, well = over.sum(), jnp.sum(over & went_well)
        rate = 1 - (1 - _RELIABILITY_RATE) ** ended
        return self._replace(
            steps=self.steps + moves.sum(),
            episodes=self.episodes + ended,
            reliability=self.reliability + rate * (well / jnp.maximum(ended, 1) - self.reliability),
            practised=self.practised + well * self.reliability**_STREAK,
            largest_reward=jnp.maximum(self.largest_reward, jnp.abs(rewards).max()),
            ticks=self.ticks + 1,
        )
