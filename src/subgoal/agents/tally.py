"""The counts of one episode, which become one row of a run's metrics."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from subgoal.agents.percept import Percept
from subgoal.networks.zeros import zeros
from subgoal.tasks.spec import TaskSpec


class Ending(IntEnum):
    """How an option ended."""

    OPEN = 0
    REACHED = 1
    FAILED = 2
    TIMED_OUT = 3
    CUT = 4

    @property
    def word(self) -> str | None:
        return self.name.lower().replace("_", " ") if self else None


OPTION_COUNTS = ("reached", "failed", "timed_out", "cut")
MOVE_COUNTS = ("moves", "met", "return_after")


class Tally(NamedTuple):
    length: Float[Array, ""]
    rewards: Float[Array, " rewards"]
    intrinsic: Float[Array, ""]
    """What the controller earned toward the goals that it was given."""
    costly: Bool[Array, ""]
    rewarded: Bool[Array, ""]
    options: Float[Array, "endings goals"]
    """How each goal's options ended."""
    per_move: Float[Array, "counts goals"]
    """Moves spent pursuing each goal, times it came to hold, and the return since it first did."""
    held: Bool[Array, " goals"]
    rounding: Float[Array, " sums"]
    """What 32 bits have added to the sums of rewards, to take off again (Kahan summation)."""

    def times_reached(self, goals: tuple[int, ...]) -> Array:
        return self.options[OPTION_COUNTS.index("reached"), np.array(goals)].sum().astype(int)

    def count_move(self, percept: Percept, pursued: Array, met: Array, intrinsic: Array) -> "Tally":
        reward = percept.rewards[0]
        sums = jnp.hstack([self.intrinsic, self.rewards, self.per_move[-1]])
        added = jnp.hstack([intrinsic, percept.rewards, met * reward]) - self.rounding
        totals, counts = sums + added, jnp.stack([pursued, percept.reached & ~self.held])
        return self._replace(
            length=self.length + 1,
            rewards=totals[1 : -len(met)],
            intrinsic=totals[0],
            costly=self.costly | (reward < 0),
            rewarded=self.rewarded | (reward > 0),
            per_move=jnp.vstack([self.per_move[:-1] + counts, totals[-len(met) :]]),
            rounding=(totals - sums) - added,
        )

    def count_ending(self, goal: Bool[Array, " goals"], ending: Array) -> "Tally":
        endings = np.arange(len(OPTION_COUNTS))[:, None] + 1
        return self._replace(options=self.options + ((endings == ending) & goal))

    def as_row(self, success: Array) -> Float[Array, " columns"]:
        """In the order of `columns`."""
        chosen = self.options.sum(axis=0, keepdims=True)
        per_goal = jnp.concatenate([chosen, self.options, self.per_move]).T.ravel()
        totals = jnp.stack([self.length, self.rewards[0], success, self.intrinsic])
        return jnp.concatenate([totals, self.rewards[1:], per_goal])


def blank_tally(spec: TaskSpec) -> Tally:
    goals = len(spec.goal_names)
    return Tally(
        length=zeros("float32"),
        rewards=zeros("float32", len(spec.rewards)),
        intrinsic=zeros("float32"),
        costly=zeros("bool"),
        rewarded=zeros("bool"),
        options=zeros("float32", len(OPTION_COUNTS), goals),
        per_move=zeros("float32", len(MOVE_COUNTS), goals),
        held=zeros("bool", goals),
        rounding=zeros("float32", 1 + len(spec.rewards) + goals),
    )


def columns(spec: TaskSpec) -> list[str]:
    counts = ("chosen", *OPTION_COUNTS, *MOVE_COUNTS)
    return [
        *("length", "return", "success", "intrinsic"),
        *(f"reward/{name}" for name in spec.rewards[1:]),
        *(f"{count}/{goal}" for goal in spec.goal_names for count in counts),
    ]
