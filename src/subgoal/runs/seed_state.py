"""One seed in training."""

import math
from collections import deque

import jax
import numpy as np

from subgoal.runs.checkpoint import SeedNotes
from subgoal.training.driver import UNLIMITED, Budget, Chunk, Group
from subgoal.training.state import State

_RECENT_EPISODES = 100


class SeedState:
    def __init__(self, group: Group, index: int, notes: SeedNotes) -> None:
        self.seed, self._group, self._index = group.seeds[index], group, index
        progress = group.state(index).experience.progress
        self.steps, self.episodes = int(progress.steps), int(progress.episodes)
        self._returns: deque[float] = deque(notes.recent_returns, _RECENT_EPISODES)
        self.confirmed_return = notes.confirmed_return
        self.interim_steps = 0.0
        """Spent on short evaluations."""
        self._final: State | None = None

    @property
    def arrays(self) -> State:
        return self._final or self._group.state(self._index)

    @property
    def active(self) -> bool:
        return self._final is None

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.seed, self.steps, self.episodes

    @property
    def recent_return(self) -> float | None:
        return sum(self._returns) / len(self._returns) if self._returns else None

    @property
    def notes(self) -> SeedNotes:
        return SeedNotes(list(self._returns), self.confirmed_return)

    def record(self, chunk: Chunk, return_column: int) -> None:
        self.steps, self.episodes = chunk.steps, chunk.episodes
        self.confirmed_return = None
        self._returns.extend(chunk.rows[-_RECENT_EPISODES:, return_column].tolist())

    def has_spent(self, budget: Budget) -> bool:
        return self.steps >= budget.steps or self.episodes >= budget.episodes

    def next_stage(self, budget: Budget, stages: int) -> Budget:
        """The next of `stages` even marks along the budget."""

        def next_mark(total: int, done: int) -> int:
            size = math.ceil(total / stages)
            return total if total == UNLIMITED else min(total, (done // size + 1) * size)

        return Budget(*map(next_mark, budget, (self.steps, self.episodes), strict=True))

    def stop(self) -> None:
        """Keep its state as it is now. The seeds beside it in its group may go on."""
        alone = len(self._group.seeds) == 1
        self._final = self.arrays if alone else jax.tree.map(np.array, self.arrays)
