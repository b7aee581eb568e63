"""The arguments that a level has asked for, and when one of them counts as reached."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.learners.spec import LevelSpec, WithArgument
from subgoal.networks.arguments import matches, offsets
from subgoal.networks.trees import zeros
from subgoal.tasks.arguments import Achieved

_RECALLED = 16


class Asked(NamedTuple):
    """A level's latest choices in the episode, from the open one back."""

    choices: Int[Array, " recalled"]
    """Each is 1 more than the choice, so that 0 is none."""
    arguments: Float[Array, "recalled size"]
    stays: Bool[Array, ""]
    """The open one is a position that already held, so the controller is to stay there."""

    @staticmethod
    def nothing(spec: LevelSpec) -> Asked:
        arguments = zeros("float32", _RECALLED, spec.task.argument_size)
        return Asked(zeros("int32", _RECALLED), arguments, zeros("bool"))

    def after(self, spec: LevelSpec, choice: Array, argument: Array, achieved: Achieved) -> Asked:
        return Asked(
            jnp.append(choice + 1, self.choices[:-1]),
            jnp.concatenate([argument[None], self.arguments[:-1]]),
            is_at_position(spec.chosen_arguments, choice, argument, achieved),
        )

    def tries(self, goal: WithArgument, arguments: Array) -> Float[Array, " count"]:
        """How often each was asked for."""
        same = matches(goal.space, arguments[:, None], self.arguments)
        return jnp.sum(same & (self.choices == goal.place + 1), axis=1).astype(float)


def misses(spec: LevelSpec, slot: Array, achieved: Achieved, wanted: Array) -> Array:
    """For each goal with an argument, how far that is from the one `wanted`, if it is pursued.

    It is a distance, or else how many elements are wrong.
    """
    found = jnp.zeros(len(spec.task.arguments))
    for place, number, space in spec.pursued_arguments:
        own = achieved.of(number)
        apart = offsets(space, wanted, own.arguments)
        far = (
            jnp.linalg.norm(apart) * space.within
            if space.within
            else jnp.sum((apart != 0) | ~own.holds)
        )
        found += far * (slot == place) * (np.arange(len(found)) == number)
    return found


def is_at_position(
    goals: list[WithArgument], place: Array, argument: Array, achieved: Achieved
) -> Bool[Array, ""]:
    """Whether the goal at that `place` takes a position, and this one holds."""
    there = [(place == g.place) & holds(g, achieved, argument) for g in goals if g.space.within]
    return jnp.any(jnp.array(there, bool))


def holds(goal: WithArgument, achieved: Achieved, arguments: Array) -> Bool[Array, "..."]:
    own = achieved.of(goal.number)
    return own.holds & matches(goal.space, own.arguments, arguments)
