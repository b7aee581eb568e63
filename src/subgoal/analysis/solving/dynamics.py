"""Lists every state of a finite environment, and where each action leads from it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from subgoal.errors import TaskError, UsageError

MAX_STATES = 20_000
MAX_PAIRS = 200_000
"""States times choices."""
ENDED = -1


class Move(NamedTuple):
    probability: float
    target: int
    """The next state, or `ENDED`."""
    reward: float


@dataclass(frozen=True)
class Dynamics:
    """States are numbered as they are found, and only those that can be reached are listed."""

    starts: list[Move]
    moves: list[list[list[Move]]]
    """By state, then by action."""
    actions: list[int]
    observations: list[Any]
    facts: list[dict[str, Any]]
    time_limit: int | None


class Numbering[K: Hashable]:
    """Numbers states as they are found, and refuses to go past the solver's limits."""

    def __init__(self, choices: int) -> None:
        self.found: list[K] = []
        self._numbers: dict[K, int] = {}
        self._choices = choices

    def __call__(self, state: K) -> int:
        number = self._numbers.setdefault(state, len(self.found))
        if number == len(self.found):
            self.found.append(state)
            if number >= MAX_STATES or len(self.found) * self._choices > MAX_PAIRS:
                raise UsageError(
                    f"The task is too large to solve exactly: it has over {number:,} states, with "
                    f"{self._choices:,} choices in each. The limits are {MAX_STATES:,} states and "
                    f"{MAX_PAIRS:,} states times choices. Shrink it, and cap any counter in its "
                    "state."
                )
        return number


def distribution(moves: list[Move], source: str) -> list[Move]:
    """The moves, checked, and with any rounding taken out of their probabilities."""
    total = sum(move.probability for move in moves)
    if not abs(total - 1) < 1e-4 or any(move.probability < 0 for move in moves):
        listed = [move.probability for move in moves[:10]]
        raise TaskError(f"The probabilities of {source} are {listed}. Make them add up to 1.")
    if not all(abs(move.reward) < np.inf for move in moves):
        raise TaskError(f"A reward of {source} is NaN or infinite.")
    return [Move(chance / total, target, reward) for chance, target, reward in moves]


def observation_key(observation: Any) -> Hashable:
    """Equal for observations that look the same."""
    if isinstance(observation, Mapping):
        return tuple((name, observation_key(observation[name])) for name in sorted(observation))
    if isinstance(observation, tuple):
        return tuple(map(observation_key, observation))
    return np.asarray(observation).tobytes()
