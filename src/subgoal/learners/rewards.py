"""From the facts in a batch to rewards. They are worked out anew for every update."""

import dataclasses
from abc import abstractmethod
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Metrics
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.settings.component import Component
from subgoal.settings.records import about

_STEPS_PER_PRACTICE = 4_000
"""The bonus also fades with time alone, so that it never outlasts a task that pays nothing."""
_LEAST_COST_WEIGHT = 1e-3
_GOING_BACK = 0.2
"""As a share of the bonus."""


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


class GoalReward(Component):
    """Toward a named goal: 1 for reaching it, less the task's costs. Toward the task: its own
    reward, and a bonus for meeting a goal.

    Costs punish trying, so they start out light and come in as the bonus fades. In the end the
    agent learns from the task's reward, and a slight reluctance to pass goals over.
    """

    source: int
    """Which of the task's rewards it goes by."""
    ease_costs: bool
    chooses_own_goal: bool
    """Whether the level can pick the task's own reward as a goal for the level below."""
    costs: Annotated[float, about("as controller.costs")] = 1.0
    bonus: Annotated[float, about("as goals.bonus")] = 0.0
    fade: Annotated[float, about("as goals.fade")] = 1.0
    reluctance: Annotated[float, about("as goals.reluctance")] = 0.0

    def schedules(self, progress: Progress) -> dict[str, Array]:
        unit = jnp.where(progress.largest_reward > 0, progress.largest_reward, 1)
        practice = (progress.practised + progress.steps / _STEPS_PER_PRACTICE) / self.fade
        easing = jnp.maximum(1 - practice / 2, 0) * self.ease_costs
        return {
            "bonus": self.bonus * jnp.exp(-(practice**2)) * unit,
            "cost_weight": _LEAST_COST_WEIGHT**easing,
            # Until the task is being solved, nothing may discourage looking for its reward.
            "reluctance": self.reluctance * progress.reliability * unit * self.chooses_own_goal,
            "reward_unit": unit,
        }

    def cost_toward_goals(self, progress: Progress) -> Array:
        """What a cost of 1 takes from the reward toward a named goal."""
        now = self.schedules(progress)
        return self.costs * now["cost_weight"] / now["reward_unit"]

    def pay(self, batch: Batch, progress: Progress) -> tuple[Batch, Metrics]:
        now, feedback = self.schedules(progress), batch.feedback
        gains, costs = feedback.gains[..., self.source], feedback.costs[..., self.source]
        felt = self.cost_toward_goals(progress) * costs
        toward_goals = feedback.arrived + feedback.goal_rewards + felt
        toward_task = gains + now["cost_weight"] * costs + now["bonus"] * feedback.first_met
        if self.chooses_own_goal:
            toward_task -= self._cost_of_choosing(batch, now)[:-1, :, None]
        is_own = np.equal(batch.spec.goals, len(batch.spec.task.goals))
        return dataclasses.replace(batch, reward=jnp.where(is_own, toward_task, toward_goals)), now

    def _cost_of_choosing(self, batch: Batch, now: dict[str, Array]) -> Array:
        """Two small costs that settle ties between named goals and the task's own, which is last.

        While the bonus lasts, going back to a goal costs, so the agent pushes on past its goals.
        Once the task is being solved, passing over a named goal costs, so it names its steps.
        """
        trace, spec = batch.trace, batch.spec
        assert trace.available is not None
        chosen = spec.distribution.embed(trace.choice)
        going_back = jnp.sum(chosen * trace.met[..., np.array(spec.choices)], axis=-1)
        pursued = trace.goal[..., None] == np.arange(len(spec.goals))
        passed_over = chosen[..., -1] * jnp.any(pursued & trace.available[..., :-1].any(-1), -1)
        return _GOING_BACK * now["bonus"] * going_back + now["reluctance"] * passed_over
