"""Pays each level only for what it was asked, and discounts whatever else happens.

A discount shrinks a value and never changes its sign. So no mishap makes failing worth more than
reaching a goal, nothing can be farmed, and the size of the task's rewards does not matter.
"""

import dataclasses
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Metrics
from subgoal.learners.spec import Progress
from subgoal.settings.component import Component
from subgoal.settings.records import about
from subgoal.tasks.spec import TaskSpec

_MOST_PER_MOVE = 0.05
_MOST_PER_CHOICE = 0.5
"""What mishaps may take on average, as logarithms. Those that happen all the time are cheap."""
_WORST_COST = 2
"""A cost as large as the largest reward counts as so many mishaps."""
_UNNAMED, _UNNAMED_BESIDE_ARGUMENTS = 0.9, 0.7
_LONGEST_HORIZON = 1000
_TINY = 1e-37


class Discounts(Component):
    source: int
    """Which of the task's rewards it goes by."""
    gamma: Annotated[float, about("as the level's")] = 1.0
    mishap: Annotated[float, about("as goals.mishap")] = 0.0
    per_choice: Annotated[float, about("as goals.per_choice")] = 1.0
    hurry: Annotated[float, about("as goals.hurry")] = 0.0

    def cost_toward_goals(self, progress: Progress) -> float:
        return 0

    def pay(self, batch: Batch, progress: Progress) -> tuple[Batch, Metrics]:
        feedback, spec, seen = batch.feedback, batch.spec, progress.averages
        assert seen
        median, largest = seen.usual[self.source], seen.largest[self.source]
        usual = jnp.minimum(median, 0)
        horizon = 1 / jnp.maximum(1 - self.gamma, 1 / _LONGEST_HORIZON)
        gains, costs = feedback.gains[..., self.source], feedback.costs[..., self.source]

        # The task's values are measured from paying its usual cost for ever. A task that only
        # costs then looks like one that pays at its end, and has the same best policy.
        floor, unit = usual * horizon, jnp.maximum(largest, jnp.abs(median) * horizon) + _TINY
        if seen.largest_return is not None:
            # A task may pay on every move at a position, long before that is the usual move.
            unit = jnp.maximum(
                unit, jnp.minimum(largest * horizon, seen.largest_return[self.source])
            )
        toward_task = (gains + costs - floor * (1 - batch.discount)) / unit
        reward = jnp.where(spec.is_own, toward_task, feedback.arrived + feedback.goal_rewards)

        # On the way to a named goal, another goal is a mishap, and so is an unusual cost.
        moves = jnp.maximum(feedback.moves[..., None], 1)
        passed = _passed(batch)[..., np.array(spec.goals)]
        strayed = passed.sum(axis=-1, keepdims=True) > passed
        mishaps = strayed + _WORST_COST * jnp.maximum(usual * moves - costs, 0) / (largest + _TINY)
        discount = batch.discount * self._kept(batch, mishaps * ~spec.is_own, moves, _MOST_PER_MOVE)
        if spec.height:
            kept = self._kept_by_choice(batch) * jnp.exp(-self.hurry * seen.cuts_per_move * moves)
            reward, discount = reward * kept, discount * kept * self.per_choice
        metrics = {"reward_unit": unit, "usual_cost": usual}
        return dataclasses.replace(batch, reward=reward, discount=discount), metrics

    def _kept_by_choice(self, batch: Batch) -> Array:
        """A goal that comes to hold under another's name is a mishap, unless both come at once."""
        trace, choices = batch.trace, np.array(batch.spec.choices)
        chosen = batch.spec.distribution.embed(trace.choice[:-1])
        held = trace.reached[1:, :, choices]
        kept_promise = jnp.any(chosen * held, axis=-1, keepdims=True)
        unasked = (_passed(batch)[..., choices] > 0) & ~(held & kept_promise)
        unnamed = chosen[..., -1:] * (choices[-1] == len(batch.spec.task.goals))
        mishaps = unasked.sum(axis=-1, keepdims=True)
        return (
            self._kept(batch, mishaps, 1, _MOST_PER_CHOICE)
            * kept_if_unnamed(batch.spec.task) ** unnamed
        )

    def _kept(self, batch: Batch, mishaps: PerGoal, lengths: Any, most: float) -> PerGoal:
        valid = batch.trace.valid[:-1, :, None]
        rate = jnp.sum(valid * mishaps, axis=(0, 1)) / jnp.maximum(jnp.sum(valid * lengths), 1)
        return jnp.exp(-mishaps * jnp.minimum(self.mishap, most / (rate + 1e-9)))


def kept_if_unnamed(task: TaskSpec) -> float:
    """Where a named goal does as well as `(task)`, it wins. The value of an argument is known less
    exactly, so it gets a wider margin."""
    return _UNNAMED_BESIDE_ARGUMENTS if task.arguments else _UNNAMED


def _passed(batch: Batch) -> Array:
    """Some argument is always coming to hold, so that is no mishap."""
    assert batch.feedback.events
    return batch.feedback.events.passed * ~batch.spec.task.takes_argument
