"""What the loop above the drivers sees of them. A driver writes nothing."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from subgoal.agents.spec import AgentSpec, Networks
from subgoal.errors import SubgoalError
from subgoal.training.learning import LevelSums
from subgoal.training.state import State, params_of
from subgoal.training.steps import EvaluationMode

UNLIMITED = np.iinfo(np.int32).max

_CHUNK_WORK = 1e10
"""Multiplications in a chunk: a fraction of a second on one core."""
_TICK_WORK = 3e5
_WORK_PER_PIXEL = 50


class Budget(NamedTuple):
    """Training stops at the first update past either."""

    steps: int = UNLIMITED
    episodes: int = UNLIMITED


class Chunk(NamedTuple):
    """What one seed has done since the last chunk."""

    steps: int
    episodes: int
    ended_at: np.ndarray
    """The seed's step count at the end of each new episode."""
    rows: np.ndarray
    metrics: LevelSums

    @property
    def learning(self) -> dict[int, dict[str, float]]:
        """The means, by level, where the controller is 1."""
        return {height + 1: sums.means() for height, sums in self.metrics.items()}


Ticker = Callable[[int], None]
"""Is told of further steps of evaluation, as they are made."""


class EvaluationRequest(NamedTuple):
    """An evaluation of one seed's networks."""

    networks: Networks
    episodes: int
    steps: float = math.inf
    """Where episodes are long, fewer are played, so as to take about so many."""
    training_returns: Sequence[float] = ()
    """The latest. If they are far above the greedy return, sampled play is evaluated too."""
    mode: EvaluationMode = EvaluationMode()
    ticker: Ticker | None = None
    stream: int = 0
    """Decides the episodes. `evaluate` sets it."""


class Group(Protocol):
    """Seeds that train together on one core or device."""

    seeds: list[int]

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        """Train for a chunk, or until one seed has spent its budget."""

    def state(self, index: int) -> State:
        """As NumPy arrays, which are valid until the next `advance`."""


class Driver(Protocol):
    shapes: State

    def groups(self, states: Sequence[State]) -> list[Group]: ...

    def evaluate(self, requests: Sequence[EvaluationRequest]) -> list[np.ndarray]:
        """For each, one row per episode."""

    def close(self) -> None: ...


@contextlib.contextmanager
def closing[T: Any](opened: T) -> Iterator[T]:
    """After an error, environments often cannot close, which must not hide that error."""
    try:
        yield opened
    except BaseException:
        with contextlib.suppress(SubgoalError):
            opened.close()
        raise
    opened.close()


def ticks_per_chunk(agent: AgentSpec, shapes: State, work_per_move: float = 0) -> int:
    """It follows from shapes and not from a clock, so that a run repeats exactly."""
    moves = agent.envs * agent.period
    work = _TICK_WORK * agent.period + work_per_move * moves
    for level, network in zip(agent.levels, params_of(shapes.levels), strict=True):
        pixels = sum(part.features for part in level.spec.inputs.parts if part.kind == "image")
        size = sum(leaf.size for leaf in jax.tree.leaves(network)) + _WORK_PER_PIXEL * pixels
        work += size * (moves + 3 * level.sampler.work(level.spec)) * level.learns
    return agent.period * max(1, int(_CHUNK_WORK / work))
