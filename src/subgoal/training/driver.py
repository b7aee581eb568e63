"""What the loop above the drivers sees of them. A driver writes nothing."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, TypeVar

import jax
import numpy as np

from subgoal.agents.act import Networks
from subgoal.agents.agent import Agent
from subgoal.training.state import State
from subgoal.training.steps import Manner

T = TypeVar("T")
R = TypeVar("R")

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


class Group(Protocol):
    """Seeds that train together on one core or device."""

    seeds: list[int]

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        """Train for a chunk, or until one seed has spent its budget."""

    def state(self, index: int) -> State:
        """As NumPy arrays, which are valid until the next `advance`."""

    def close(self) -> None: ...


class Driver(Protocol):
    shapes: State

    def groups(self, states: Sequence[State]) -> list[Group]: ...

    def evaluate(
        self, networks: Sequence[Networks], seeds: Sequence[int], episodes: int, manner: Manner
    ) -> list[np.ndarray]:
        """For each seed's networks, one row per episode. The episodes depend on the seed alone."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[T], R], items: Sequence[T], warm: bool = False) -> list[R]:
    """Compiled programs release the interpreter's lock, so threads use every core.

    Unless the programs are known to be `warm`, the first item goes alone: threads that met an
    uncompiled program together would each compile it.
    """
    alone = items[: not warm or len(items) == 1]
    results = list(map(work, alone))
    with ThreadPoolExecutor(2 * cores() + 1) as pool:
        return results + list(pool.map(work, items[len(alone) :]))


def ticks_per_chunk(agent: Agent, shapes: State, work_per_move: float = 0) -> int:
    """It follows from shapes and not from a clock, so that a run repeats exactly."""
    moves = agent.envs * agent.period
    work = _TICK_WORK * agent.period + work_per_move * moves
    for level, network in zip(agent.levels, shapes.networks, strict=True):
        pixels = sum(part.features for part in level.parts if part.kind == "image")
        size = sum(leaf.size for leaf in jax.tree.leaves(network)) + _WORK_PER_PIXEL * pixels
        work += size * (moves + 3 * level.learner.work) * level.learns
    return agent.period * max(1, int(_CHUNK_WORK / work))
