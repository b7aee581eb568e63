"""What changes as training goes on: exploration, the goal bonus and the weight of costs.

Schedules count steps and episodes, never a share of the budget, so that a run can be extended.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from subgoal.agents.agent import Agent, Level

_STEPS_PER_PRACTICE = 4_000
"""The bonus also fades with time alone, so that it never outlasts a task that pays nothing."""
_LEAST_COST_WEIGHT = 1e-3
_RELIABILITY_RATE = 0.02
_STREAK = 5
"""An episode counts as practice with the chance that this many more would go well too."""


class Progress(NamedTuple):
    steps: Int[Array, ""]
    episodes: Int[Array, ""]
    reliability: Float[Array, ""]
    """The recent share of episodes that earned a reward, or paid costs and terminated."""
    practised: Float[Array, ""]
    """Such episodes so far. They hardly count while they could be luck."""
    largest_reward: Float[Array, ""]
    ticks: Int[Array, ""]
    """Calls of `act` on the batch; it numbers the random streams."""

    def after(self, moves: Array, over: Array, went_well: Array, rewards: Array) -> "Progress":
        """One more step of the batch. Each argument has an axis of environments."""
        ended, well = over.sum(), jnp.sum(over & went_well)
        rate = 1 - (1 - _RELIABILITY_RATE) ** ended
        return Progress(
            steps=self.steps + moves.sum(),
            episodes=self.episodes + ended,
            reliability=self.reliability + rate * (well / jnp.maximum(ended, 1) - self.reliability),
            practised=self.practised + well * self.reliability**_STREAK,
            largest_reward=jnp.maximum(self.largest_reward, jnp.abs(rewards).max()),
            ticks=self.ticks + 1,
        )


class Dials(NamedTuple):
    epsilons: tuple[Float[Array, ""] | float, ...]
    """Each level's chance of a uniform choice."""
    bonus: Float[Array, ""] | float = 0.0
    cost_weight: Float[Array, ""] | float = 1.0
    reluctance: Float[Array, ""] | float = 0.0
    reward_unit: Float[Array, ""] | float = 1.0


def dials_at(agent: Agent, progress: Progress, rows: list[Array | None]) -> Dials:
    """`rows` is how many each level has written.

    Costs punish trying, so they start out light and come in as the bonus fades. In the end the
    agent learns from the task's reward, and a slight reluctance to pass goals over.
    """
    epsilons = tuple(
        0.0 if written is None else _epsilon(level, progress, written)
        for level, written in zip(agent.levels, rows, strict=True)
    )
    unit = jnp.where(progress.largest_reward > 0, progress.largest_reward, 1)
    practice = (progress.practised + progress.steps / _STEPS_PER_PRACTICE) / agent.goals.fade
    eased = agent.goals.ease_costs and agent.own_goal > 0
    cost_weight = _LEAST_COST_WEIGHT ** jnp.maximum(1 - practice / 2, 0) if eased else 1.0
    bonus = agent.goals.bonus * jnp.exp(-(practice**2))
    # Until the task is being solved, nothing may discourage looking for its reward.
    reluctance = agent.goals.reluctance * progress.reliability
    return Dials(epsilons, bonus * unit, cost_weight, reluctance * unit, unit)


def _epsilon(level: Level, progress: Progress, written: Array) -> Array:
    settings = level.settings
    if level.learner.samples:
        return (progress.episodes < settings.random_episodes).astype(float)
    if not level.trains:
        return jnp.asarray(settings.epsilon_end)
    clock = progress.episodes if settings.epsilon_unit == "episodes" else written
    falling = 1 - (1 - settings.epsilon_end) * jnp.minimum(clock / settings.epsilon_span, 1)
    return jnp.where(written < settings.replay_start, 1, falling)
