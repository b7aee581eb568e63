"""Measures how a candidate came about in each episode, and what followed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from subgoal.analysis.discovery.candidates import Candidate
from subgoal.analysis.discovery.recording import Recording

_FEWEST_ARRIVALS = 2
_MOST_AT_START = 0.2
_LASTING = 0.95
_SELDOM = 1 / 3
"""Of how often the most effective action does anything."""
_NEARLY_ALL = 0.9
_MOST = 0.75
_ECHO = 2
"""What comes within this many steps of something else is part of it."""


@dataclass(frozen=True, eq=False)
class Event:
    candidate: Candidate
    recording: Recording

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.candidate.conditions))

    @cached_property
    def first(self) -> Float[np.ndarray, " episodes"]:
        """What holds only as the episode ends is its outcome, and no step toward it."""
        return self.recording.first(self.candidate.holds & ~self.recording.terminated)

    @cached_property
    def arrivals(self) -> Int[np.ndarray, " arrivals"]:
        """The row on which it first came to hold, in each episode where it did."""
        arrived = np.isfinite(self.first) & (self.first > 0)
        return self.recording.starts[arrived] + self.first[arrived].astype(int)

    @property
    def usual_step(self) -> float:
        return float(np.median(self.recording.time[self.arrivals]))

    @property
    def is_achievement(self) -> bool:
        """It is seldom given, it was brought about more than once, and not by the clock."""
        times = self.recording.time[self.arrivals]
        given = np.mean(self.first == 0) > _MOST_AT_START
        return not given and len(times) >= _FEWEST_ARRIVALS and times.min() < times.max()

    @property
    def endings(self) -> Bool[np.ndarray, " rows"]:
        return self.recording.changes(self.candidate.holds) & ~self.candidate.holds

    @cached_property
    def survival(self) -> float:
        """The share of moves made while it held that left it holding."""
        moves = np.sum(np.roll(self.candidate.holds, 1) & self.recording.moved)
        return float(1 - (self.endings.sum() + 1) / (moves + 1))

    @property
    def is_lasting(self) -> bool:
        return self.survival >= _LASTING

    @cached_property
    def deed(self) -> int | None:
        """The one action that brings it about, if that action seldom does anything."""
        actions, effects = self.recording.actions[self.arrivals], self.recording.effects
        usual = int(np.bincount(actions).argmax())
        special = effects[usual] < _SELDOM * max(effects.values())
        return usual if special and np.mean(actions == usual) >= _NEARLY_ALL else None

    @property
    def is_alteration(self) -> bool:
        """A thing in view turned into it, as opposed to its coming into view."""
        altered = self.candidate.altered
        return altered is not None and altered[self.arrivals].mean() > 0.5

    @cached_property
    def before_payoff(self) -> Bool[np.ndarray, " paid"]:
        payoffs = self.recording.payoffs
        return (self.recording.first(self.candidate.holds) <= payoffs)[np.isfinite(payoffs)]

    @property
    def is_needless(self) -> bool:
        """What only ever follows a reward is not needless: it may lead to the next one."""
        beyond = np.all(self.first >= self.recording.payoffs)
        return len(self.before_payoff) > 0 and not (self.is_needed or beyond)

    @property
    def is_needed(self) -> bool:
        return bool(self.before_payoff.any() and self.before_payoff.mean() >= _NEARLY_ALL)

    @property
    def lead(self) -> float:
        """The usual steps from it to the reward; if it is fleeting, from when it last held."""
        recording, since = self.recording, self.first
        if self.survival < 0.5:
            held = self.candidate.holds & (recording.time <= recording.payoffs[recording.episode])
            since = np.maximum.reduceat(recording.time * held, recording.starts)
        paid = np.isfinite(recording.payoffs)
        return float(np.median(recording.payoffs[paid] - since[paid]))

    @property
    def tells_failures_apart(self) -> bool:
        unpaid = self.first[np.isinf(self.recording.payoffs)]
        return bool(np.isfinite(unpaid).sum() <= _MOST * len(unpaid))

    def follows(self, other: Event) -> bool:
        reached = np.isfinite(self.first)
        return bool(np.all(other.first[reached] < self.first[reached]))

    def repeats(self, other: Event) -> bool:
        """It is the other in different words, a case of it, or merely its undoing."""
        if np.isin(self.arrivals, other.arrivals[:, None] + np.arange(_ECHO + 1)).mean() >= _MOST:
            return True
        alike = self.is_alteration and other.is_alteration and self.deed == other.deed
        if alike and other.candidate.holds[self.arrivals].all() and not self.follows(other):
            return True
        # A door that uses up its key undoes the key, and is progress all the same.
        progress = self.is_lasting and (self.is_needed or not self.endings.any())
        return not progress and other.endings[self.arrivals].mean() >= _MOST
