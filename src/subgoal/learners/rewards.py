"""From the facts in a batch to rewards. They are worked out anew for every update."""

import dataclasses
from abc import abstractmethod
from typing import Annotated

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Metrics
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.settings.component import Component
from subgoal.settings.records import about


class Reward(Component):
    """Says what steps earned, and may learn as it does. Give one as the setting `shaping`.

    Its fields are its settings: `scale` is then the level's `shaping_scale`.
    """

    def init(self, key: PRNGKeyArray, spec: LevelSpec) -> PyTree:
        """Its first state, which is saved with the run. It may hold Equinox layers.

        Args:
            key: Differs for each seed and level.
            spec: The level's sizes.
        """
        return None

    @abstractmethod
    def __call__(
        self, state: PyTree, batch: Batch, progress: Progress
    ) -> tuple[PyTree, PerGoal, Metrics]:
        """The next state, the rewards to learn from, and scalars for `learning.csv`.

        Args:
            state: From `init`, or from the call before.
            batch: Its `reward` is what the agent would get otherwise, to add to or to replace.
            progress: How far training is.
        """


class PlainPay(Component):
    """Toward a named goal: 1 for reaching it, less any costs. Toward the task: its reward."""

    source: int
    """Which of the task's rewards it goes by."""
    costs: Annotated[float, about("as controller.costs")] = 1.0

    def cost_toward_goals(self, progress: Progress) -> Array:
        """What a cost of 1 takes from the reward toward a named goal."""
        return self.costs / _unit(progress)

    def pay(self, batch: Batch, progress: Progress) -> tuple[Batch, Metrics]:
        feedback = batch.feedback
        gains, costs = feedback.gains[..., self.source], feedback.costs[..., self.source]
        toward_goals = feedback.arrived + feedback.goal_rewards
        toward_goals += self.cost_toward_goals(progress) * costs
        reward = jnp.where(batch.spec.is_own, gains + costs, toward_goals)
        return dataclasses.replace(batch, reward=reward), {"reward_unit": _unit(progress)}


def _unit(progress: Progress) -> Array:
    return jnp.where(progress.largest_reward > 0, progress.largest_reward, 1)
