"""A grammar's choose rules as tables, which pick one level's goals in place of its network."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from subgoal.agents.carry import Carry
from subgoal.agents.options import Ending
from subgoal.agents.telling import Vocabulary

NO_STATE, ANY_STATE = 0, -1
"""A grammar's own states are numbered from 1."""


class Verdict(NamedTuple):
    choice: Int[Array, ""]
    argument: Float[Array, " row"]
    """Whether the rule gives one, and then its numbers."""
    recalled: Int[Array, " reach"]
    """The states in which the level has chosen, from this one back."""
    stuck: Int[Array, ""]
    """0 if a rule matches. Otherwise, 1 more than the entry of `by_last_goal` that was met."""


class Program(eqx.Module):
    """A state is known by what is seen, or else by the last goal. Both also depend on the goal
    that the level has been asked to pursue."""

    by_sight: Int[np.ndarray, "goals sights"]
    by_last_goal: Int[np.ndarray, "goals cases"]
    """At the start; then for each choice, missed and reached."""
    patterns: Int[np.ndarray, "rules reach"]
    """The states that each rule reads, latest first. Longer rules come first."""
    choices: Int[np.ndarray, " rules"]
    arguments: Float[np.ndarray, "rules row"]
    height: int = eqx.field(static=True)
    vocabulary: Vocabulary = eqx.field(static=True)

    def __call__(self, carry: Carry, asked: Array, sight: Array, recalled: Array) -> Verdict:
        """`carry` is from before the level's choice, and `recalled` from its last `Verdict`."""
        held, arrived = (
            carry.levels[self.height],
            carry.endings[self.height - 1] == Ending.REACHED.value,
        )
        case = held.started * (1 + 2 * held.choice + arrived) + asked * self.by_last_goal.shape[1]
        seen = jnp.asarray(self.by_sight)[asked, sight]
        state = jnp.where(seen == NO_STATE, jnp.ravel(self.by_last_goal)[case], seen)
        recalled = jnp.append(state, recalled[:-1])
        matches = jnp.all((recalled == self.patterns) | (self.patterns == ANY_STATE), axis=1)
        choice, argument = (
            jnp.asarray(x)[matches.argmax()] for x in (self.choices, self.arguments)
        )
        return Verdict(choice, argument, recalled, ~matches.any() * (case + 1))
