"""Copies of an environment at the places that the agent has reached, to restart from.

Restarting at rare places finds what random play from the start does not (Ecoffet and others,
2021). Restarting where a rare goal was once within reach lets the agent practise it, from near
to far (Florensa and others, 2017). Imports no JAX.
"""

import copy
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from subgoal.errors import TaskError
from subgoal.tasks.task import Info

MAX_PLACES = 20_000
_LEAD_MOVES = 40
"""A place has led to an event if the event came within so many moves."""
_PRACTICE_SHARE = 0.7


@dataclass
class Snapshot:
    """An environment, and how it came to where it is. An event is a goal met, or a reward."""

    env: gym.Env
    observation: Any = None
    info: Info = field(default_factory=dict)
    moves: int = 0
    events: Any = False
    """Which have happened so far."""
    trail: deque[int] = field(default_factory=lambda: deque(maxlen=_LEAD_MOVES))

    def copy(self) -> Snapshot:
        env = self.env.unwrapped
        # These never change, and would take longer to copy than most environments.
        shared = {id(each): each for each in (env.observation_space, env.action_space, env.spec)}
        return copy.deepcopy(self, shared)


class Archive:
    def __init__(self, seed: int, events: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._numbers: dict[Hashable, int] = {}
        self._snapshots: list[Snapshot] = []
        self._visits, self._uses = np.zeros((2, MAX_PLACES))
        self._happened, self._leads = np.zeros(events), np.zeros((events, MAX_PLACES), np.float32)

    def __len__(self) -> int:
        return len(self._snapshots)

    def note(self, snapshot: Snapshot, events: np.ndarray) -> None:
        """`events` came with its last move. The last, a reward, counts every time."""
        new = np.append(events[:-1] > snapshot.events[:-1], events[-1])
        snapshot.events = snapshot.events | events
        if new.any():
            self._happened += new
            self._leads[:, list(set(snapshot.trail))] += new[:, None]

    def visit(self, snapshot: Snapshot, place: Hashable) -> None:
        """A shorter way leaves more of the time limit, so it is kept. With each use it gives way
        to one a move longer, so that restarts vary."""
        number = self._numbers.setdefault(place, len(self._numbers))
        if number == MAX_PLACES:
            raise TaskError(f"`place` has named over {MAX_PLACES:,} places. Make them coarser.")
        snapshot.trail.append(number)
        self._visits[number] += 1
        if number == len(self):
            self._snapshots.append(snapshot.copy())
        elif snapshot.moves < self._snapshots[number].moves + self._uses[number]:
            self._snapshots[number], self._uses[number] = snapshot.copy(), 0

    def draw(self) -> Snapshot:
        weights, leads = 1 / self._visits[: len(self)], self._leads[:, : len(self)]
        if leads.any() and self._rng.random() < _PRACTICE_SHARE:
            weights *= leads[self._pick(leads.any(axis=1) / np.maximum(self._happened, 1))]
        number = self._pick(weights)
        self._uses[number] += 1
        snapshot = self._snapshots[number].copy()
        # The copy would otherwise meet the same luck every time.
        snapshot.env.np_random = self._rng.spawn(1)[0]
        return snapshot

    def _pick(self, weights: np.ndarray) -> int:
        return int(self._rng.choice(len(weights), p=weights / weights.sum()))
