"""What exploration saw, and the questions about it that every kind of evidence asks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.stats import contingency

RESET = -1
"""The action of an episode's first row."""

_BUSY = 0.2
_EVER_NEW = 0.8
_EPISODES_TO_SPOT_A_CLOCK = 10
_MOST_NOISE_VALUES = 16
_NOISE_LEVEL = 1e-4
_FEWEST_MOVES = 0.1
_SMALL_REWARD = 0.1


@dataclass(frozen=True)
class Recording:
    """A row for each reset and each step, with the action that led to it."""

    readings: Float[np.ndarray, "rows columns"]
    actions: Int[np.ndarray, " rows"]
    rewards: Float[np.ndarray, " rows"]
    terminated: Bool[np.ndarray, " rows"]
    succeeded: Bool[np.ndarray, " rows"]

    @cached_property
    def stepped(self) -> Bool[np.ndarray, " rows"]:
        return self.actions != RESET

    @cached_property
    def starts(self) -> Int[np.ndarray, " episodes"]:
        return np.flatnonzero(~self.stepped)

    @cached_property
    def episode(self) -> Int[np.ndarray, " rows"]:
        return np.cumsum(~self.stepped) - 1

    @cached_property
    def time(self) -> Int[np.ndarray, " rows"]:
        return np.arange(len(self.actions)) - self.starts[self.episode]

    @cached_property
    def lengths(self) -> Int[np.ndarray, " episodes"]:
        return np.maximum.reduceat(self.time, self.starts)

    def changes(self, values: np.ndarray) -> np.ndarray:
        """Where a step changed the values, which have a row for each of the recording's."""
        changed = values != np.roll(values, 1, axis=0)
        changed[self.starts] = False
        return changed

    def first(self, holds: Bool[np.ndarray, " rows"]) -> Float[np.ndarray, " episodes"]:
        """When something first held in each episode, or infinity."""
        return np.minimum.reduceat(np.where(holds, self.time, np.inf), self.starts)

    @cached_property
    def restless(self) -> Bool[np.ndarray, " columns"]:
        """Clocks, noise and continuous quantities, which would make every step look new."""
        rates = self.changes(self.readings).mean(axis=0)
        restless = rates > _BUSY
        for column in np.flatnonzero(restless):
            codes = np.unique(self.readings[:, column], return_inverse=True)[1]
            met = len(np.unique(codes * len(self.starts) + self.episode))
            restless[column] = met > _EVER_NEW * len(codes) or self._is_noise(codes)
        in_longest = self.readings[self.starts[self.lengths.argmax()] + self.time]
        timed = (rates > 0) & np.all(self.readings == in_longest, axis=0)
        return restless | (timed & (len(self.starts) >= _EPISODES_TO_SPOT_A_CLOCK))

    def _is_noise(self, codes: Int[np.ndarray, " rows"]) -> bool:
        """Its next value depends on neither its last one nor the action."""
        if (count := codes.max() + 1) > _MOST_NOISE_VALUES:
            return False
        causes = (self.actions * count + np.roll(codes, 1))[self.stepped]
        table = contingency.crosstab(causes, codes[self.stepped]).count
        return contingency.chi2_contingency(table).pvalue > _NOISE_LEVEL

    @cached_property
    def states(self) -> Int[np.ndarray, " rows"]:
        return number_rows(self.readings[:, ~self.restless])

    @cached_property
    def moved(self) -> Bool[np.ndarray, " rows"]:
        """The steps on which anything happened. If only restless columns move, that is all."""
        moved = self.changes(self.states)
        return moved if moved.mean() > _FEWEST_MOVES else self.stepped

    @cached_property
    def effects(self) -> dict[int, float]:
        """For each action, the share of the states it was tried in where it did anything."""
        before, effects = np.roll(self.states, 1), {}
        for action in np.unique(self.actions[self.stepped]).tolist():
            tried = self.actions == action
            effects[action] = len(set(before[tried & self.moved])) / len(set(before[tried]))
        return effects

    @cached_property
    def payoffs(self) -> Float[np.ndarray, " episodes"]:
        """When each episode earned what the task is after, or infinity."""
        usual, best = np.median(self.rewards[self.stepped]), self.rewards[self.stepped].max()
        if self.succeeded.any():
            paid = self.succeeded
        elif best > max(usual, 0):
            paid = self.rewards > max(usual, _SMALL_REWARD * best)
        else:
            # Where every step costs, the prize is to stop paying.
            paid = self.terminated & (self.rewards >= usual) & (usual < 0)
        if np.any(paid & self.terminated):
            # The others were paid along the way.
            paid = paid & self.terminated
        last = np.maximum.reduceat(np.where(paid, self.time, 0), self.starts)
        return np.where(last > 0, last, np.inf)


def number_rows(table: np.ndarray) -> Int[np.ndarray, " rows"]:
    """Equal rows get equal numbers, from 0 in the order that they appear."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in table])
