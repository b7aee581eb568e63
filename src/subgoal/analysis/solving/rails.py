"""A shortcut for tasks in which an observation and a choice fix the next observation.

Chance may still end an episode early. But an agent that meets the same observation with the same
memory twice goes round the same loop from then on, and never makes a *closing* choice: one that
is sure to end the episode. So an agent that closes must remember something new at each return.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from subgoal.analysis.solving.dynamics import ENDED
from subgoal.analysis.solving.model import Allowed, Model
from subgoal.analysis.solving.planning import choice_values

_MOST_CELLS = 12_000_000
"""Policies times observations, held at once."""
_MOST_STEPS = 25_000_000
_UNDECIDED = -1


class Rails(NamedTuple):
    following: Int[np.ndarray, "choices states"]
    """The one state that can come next, or `ENDED` after a closing choice."""
    chances: Float[np.ndarray, "choices states"]
    """That it does come."""

    @property
    def closing(self) -> Allowed:
        return self.following == ENDED


def find_rails(model: Model) -> Rails | None:
    rows, targets = model.successors.nonzero()
    if len(model.first_states) > 1 or len(np.unique(rows)) < len(rows):
        return None
    following = np.full(model.rewards.shape, ENDED)
    following.flat[rows] = targets
    looks = np.append(model.observations, ENDED)[following]
    _, examples, kinds = np.unique(model.observations, return_index=True, return_inverse=True)
    chances = model.successors.sum(axis=1).reshape(following.shape)
    return Rails(following, chances) if (looks == looks[:, examples[kinds]]).all() else None


def fewest_returns(model: Model, rails: Rails, observation: int) -> int:
    """How often every optimal episode meets the observation, at the least."""
    here = model.observations == observation
    meetings = np.zeros(model.states)
    sweeps = itertools.chain(choice_values(model, model.offered), itertools.repeat(None))
    for by_choice in itertools.islice(sweeps, model.horizon):
        if by_choice is not None:
            optimal = by_choice >= by_choice.max(axis=0) - model.tolerance
        ahead = np.where(optimal, np.append(meetings, 0)[rails.following], np.inf)
        before, meetings = meetings, here + ahead.min(axis=0)
        if by_choice is None and (before == meetings).all():
            break
    return int(meetings[model.first_states[0]])


def try_every_route(model: Model, rails: Rails, to_beat: float) -> float | None:
    """The best memoryless return if it is above `to_beat`; None if the routes are too many.

    All policies are played side by side. Each forks when it first meets an observation, and is
    dropped once even a perfect rest of the episode could not beat the best.
    """
    ceilings = [np.zeros(model.states), *(v.max(0) for v in choice_values(model, model.offered))]
    policies = np.full((1, model.observations.max() + 1), _UNDECIDED, np.int32)
    states, chances, earned = np.array(model.first_states), np.ones(1), np.zeros(1)
    steps = 0
    for left in reversed(range(model.horizon)):
        choices = policies[np.arange(len(states)), model.observations[states]]
        if (forks := choices == _UNDECIDED).any():
            if (len(forks) + forks.sum() * len(model.choices)) * policies.shape[1] > _MOST_CELLS:
                return None
            kept = choices[:, None] == np.arange(len(model.choices))
            rows, choices = np.nonzero(np.where(forks[:, None], model.offered.T[states], kept))
            policies, states, chances, earned = _take(rows, policies, states, chances, earned)
            policies[np.arange(len(rows)), model.observations[states]] = choices
        earned = earned + chances * model.rewards[choices, states]
        chances, states = chances * rails.chances[choices, states], rails.following[choices, states]
        to_beat = earned[(states == ENDED) | (left == 0)].max(initial=to_beat)
        hopes = earned + chances * ceilings[min(left, len(ceilings) - 1)][states]
        rows = np.flatnonzero(hopes > to_beat)
        policies, states, chances, earned = _take(rows, policies, states, chances, earned)
        if (steps := steps + len(rows)) > _MOST_STEPS:
            return None
    return float(to_beat)


def _take(rows: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    return [column.take(rows, axis=0) for column in columns]
