"""Where in replay the events are: a goal came to hold, a reward came, or an episode was lost.

A success that took 10,000 steps to find would otherwise be replayed a handful of times.
"""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from subgoal.learners.spec import LevelSpec
from subgoal.learners.transition import Feedback
from subgoal.networks.trees import shapes_of, zeros

_KEPT = 64
"""The latest of each kind, in each environment."""
_ENOUGH = 8
"""A kind with fewer than so many is drawn less often, in proportion."""


class EventIndex(eqx.Module):
    numbers: Int[Array, "envs kinds kept"]
    """Of the transitions that tell of them."""
    counts: Int[Array, "envs kinds"]
    goals: tuple[int, ...] = eqx.field(static=True)

    @staticmethod
    def shapes(spec: LevelSpec) -> EventIndex:
        goals = spec.milestones or tuple(goal for goal in spec.goals if goal < len(spec.task.goals))
        counts = zeros("int32", spec.envs, len(goals) + 2)
        return EventIndex(shapes_of(zeros("int32", _KEPT), *counts.shape), shapes_of(counts), goals)

    def note(self, feedback: Feedback, counts: Bool[Array, " envs"], numbers: Array) -> EventIndex:
        """Take in the next transition of each environment where it `counts`."""
        assert feedback.events
        passed, terminated = feedback.events
        gained = jnp.any(feedback.gains > 0, axis=(1, 2))
        kinds = [passed[:, np.array(self.goals, int)] > 0, gained, terminated & ~gained]
        happened = jnp.column_stack(kinds) & counts[:, None]
        slots = *np.indices(happened.shape), jnp.where(happened, self.counts % _KEPT, _KEPT)
        kept = self.numbers.at[slots].set(numbers[:, None], mode="drop")
        return dataclasses.replace(self, numbers=kept, counts=self.counts + happened)

    def draw(self, count: int, key: PRNGKeyArray) -> tuple[Array, Array]:
        """Environments and numbers of events, each kind as likely as another. 0 is no event."""
        kept, totals = jnp.minimum(self.counts, _KEPT), self.counts.sum(axis=0)
        shares = kept / jnp.maximum(kept.sum(axis=0), 1) * jnp.minimum(totals, _ENOUGH)
        ends, (which, where) = jnp.cumsum(shares), jax.random.uniform(key, (2, count))
        drawn = jnp.argmax(ends > which[:, None] * ends[-1], axis=1)
        envs, kinds = jnp.divmod(drawn, len(totals))
        return envs, self.numbers[envs, kinds, (where * kept[envs, kinds]).astype(int)]
