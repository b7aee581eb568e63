"""Backward induction, for an agent that knows the state and how many choices are left."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from subgoal.analysis.solving.model import Allowed, Model

Values = Float[np.ndarray, "choices states"]
_ROUNDING = 1e-4
"""The share of a model's tolerance that one step may lose to a tie."""


class BestPolicy(NamedTuple):
    value: float
    choices: list[Int[np.ndarray, " states"]]
    """With one choice left, with two, and so on. The last serves for any more."""

    def with_left(self, left: int) -> Int[np.ndarray, " states"]:
        return self.choices[min(left, len(self.choices)) - 1]


def choice_values(model: Model, allowed: Allowed) -> Iterator[Values]:
    """With one choice left, with two, and so on, until more choices change nothing."""
    rewards = np.where(allowed, model.rewards, -np.inf)
    values = np.zeros(model.states)
    for _ in range(model.horizon):
        by_choice = rewards + (model.successors @ values).reshape(rewards.shape)
        yield by_choice
        before, values = values, by_choice.max(axis=0)
        if (before == values).all():
            return


def plan(model: Model, allowed: Allowed) -> BestPolicy:
    """The best play with the allowed choices. It bounds what any agent so limited can earn."""
    states, compact = np.arange(model.states), np.min_scalar_type(len(model.choices))
    choices = [allowed.argmax(axis=0)]
    for by_choice in choice_values(model, allowed):
        best = by_choice.argmax(axis=0)
        values = by_choice[best, states]
        # Keeping a choice that is still as good takes the shortest way, and so needs least memory.
        still_good = by_choice[choices[-1], states] >= values - _ROUNDING * model.tolerance
        choices.append(np.where(still_good, choices[-1], best).astype(compact))
    firsts = model.start > 0
    return BestPolicy(float(model.start[firsts] @ values[firsts]), choices[1:])


def flows(model: Model, followed: BestPolicy) -> Iterator[Values]:
    """The chance of each state and choice, at each step of an episode."""
    chances, states = model.start, np.arange(model.states)
    for left in range(model.horizon, 0, -1):
        flow = np.zeros(model.rewards.shape)
        flow[followed.with_left(left), states] = chances
        yield flow
        chances = model.predecessors @ flow.ravel()
        if not chances.any():
            return


def random_return(model: Model) -> float:
    """What uniform choices among those offered earn."""
    weights = model.offered / model.offered.sum(axis=0)
    values = np.zeros(model.states)
    for _ in range(model.horizon):
        ahead = (model.successors @ values).reshape(weights.shape)
        values = np.sum(weights * (model.rewards + ahead), axis=0)
    return float(model.start @ values)
