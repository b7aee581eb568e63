"""A shortcut for tasks in which an observation and a choice fix the next observation.

Chance may still end an episode early. But an agent that meets the same observation with the same
memory twice goes round the same loop from then on, and never makes a *closing* choice: one that
is sure to end the episode. So an agent that closes must remember something new at each return.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from subgoal.analysis.solving.dynamics import ENDED
from subgoal.analysis.solving.model import Allowed, Model
from subgoal.analysis.solving.planning import choice_values


class Rails(NamedTuple):
    following: Int[np.ndarray, "choices states"]
    """The one state that can come next, or `ENDED` after a closing choice."""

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
    return Rails(following) if (looks == looks[:, examples[kinds]]).all() else None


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
