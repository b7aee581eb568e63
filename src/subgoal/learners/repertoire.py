"""The arguments that have held at some point in training: the latest one in each small cell.

Drawing from it favours no place for being crowded, and never asks for what cannot be.
"""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.networks.trees import zeros
from subgoal.tasks.arguments import Achieved
from subgoal.tasks.spec import ArgumentSpec, TaskSpec

_SLOTS = 1031
"""A prime, so that the cells of a larger space share slots evenly."""
NO_SLOT = _SLOTS


def slot_of(space: ArgumentSpec, argument: Array) -> Int[Array, "..."]:
    side = space.within or 1
    counts = ((np.array(space.high) - space.low) // side + 1).astype(int).tolist()
    strides = [np.prod(counts[:axis], dtype=object) % _SLOTS for axis in range(space.size)]
    cells = ((argument[..., : space.size] - np.float32(space.low)) / side).astype(int)
    return jnp.sum(cells % _SLOTS * np.array(strides, "int32"), axis=-1) % _SLOTS


def slots_of(spaces: Iterable[ArgumentSpec], achieved: Achieved) -> Int[Array, "... goals"]:
    """`NO_SLOT` where no argument holds."""
    slots = [slot_of(space, achieved.of(n).arguments) for n, space in enumerate(spaces)]
    return jnp.where(achieved.holds, jnp.stack(slots, axis=-1), NO_SLOT)


class Repertoire(NamedTuple):
    arguments: Float[Array, "with_arguments slots size"]
    filled: Bool[Array, "with_arguments slots"]

    @staticmethod
    def empty(task: TaskSpec) -> Repertoire:
        shape = len(task.arguments), _SLOTS
        return Repertoire(zeros("float32", *shape, task.argument_size), zeros("bool", *shape))

    def after(self, task: TaskSpec, achieved: Achieved) -> Repertoire:
        """One more step of the batch."""
        places = np.arange(len(self.filled)), slots_of(task.arguments.values(), achieved)
        arguments = self.arguments.at[places].set(achieved.arguments, mode="drop")
        return Repertoire(arguments, self.filled.at[places].set(True, mode="drop"))

    def knows(self, number: int, space: ArgumentSpec, arguments: Array) -> Bool[Array, "..."]:
        return self.filled[number][slot_of(space, arguments)]

    def draw(self, number: int, noise: Float[Array, "..."]) -> Float[Array, "... size"]:
        """For the goal with that `number` among those with arguments. `noise` is uniform."""
        ends = jnp.cumsum(self.filled[number])
        return self.arguments[number][jnp.argmax(ends > noise[..., None] * ends[-1], axis=-1)]
