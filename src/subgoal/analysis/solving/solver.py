"""Answers "does this task need memory, and how much?" before any training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subgoal.analysis.solving.folding import build_model
from subgoal.analysis.solving.memory_size import nodes_needed
from subgoal.analysis.solving.memoryless import Allowance, Bounds, best_memoryless
from subgoal.analysis.solving.model import Model
from subgoal.analysis.solving.planning import plan, random_return
from subgoal.errors import UsageError
from subgoal.settings.parsing import flatten, section
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task

SEARCH_WORK = 1_000_000_000
"""For each of the two searches, at an effort of 1."""


@dataclass(frozen=True)
class Solution:
    """Expected returns, undiscounted. A figure that is only bounded is None; see `bounds`."""

    bounds: dict[str, Bounds]
    """For `optimal`, `memoryless` and `memory_nodes`."""
    random: float
    """The return of uniform choices."""
    needs_memory: bool | None
    history_determines_state: bool
    states: int
    choices: tuple[str, ...]
    over_goals: bool
    horizon: int

    @property
    def optimal(self) -> float | None:
        """The best return of any agent."""
        return self.bounds["optimal"].exact

    @property
    def memoryless(self) -> float | None:
        """The best return of an agent that always makes one choice at one observation."""
        return self.bounds["memoryless"].exact

    @property
    def memory_nodes(self) -> int | None:
        """The nodes of the smallest machine that earns the optimum."""
        nodes = self.bounds["memory_nodes"].exact
        return None if nodes is None else int(nodes)

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in self.bounds}
        bounds = {
            name: {"lower": lower, "upper": upper if math.isfinite(upper) else None}
            for name, (lower, upper) in self.bounds.items()
        }
        return figures | vars(self) | {"bounds": bounds}


def solve(
    task: str | Path | Task,
    settings: Mapping[str, Any] | None = None,
    *,
    horizon: int | None = None,
    effort: float = 1.0,
) -> Solution:
    """Solve a finite task exactly, from its own dynamics and its goals' scripts.

    Args:
        task: A `Task`, or anything that `train` takes in place of one.
        settings: `task.*` keys of a built-in task, such as `{"task.length": 30}`.
        horizon: Choices in an episode, in place of the task's own limit.
        effort: Scales how long a search runs before it settles for bounds.

    Example:
        >>> subgoal.solve("corridor").optimal
        1.0
    """
    given = flatten(settings or {})
    for key in given:
        if not key.startswith("task."):
            raise UsageError(f"Nothing is trained, so {key} cannot be set. Set only task.* keys.")
    if horizon is not None and (type(horizon) is not int or horizon < 1):
        raise UsageError(f"The horizon is {horizon!r}. Give a whole number, 1 or more.")
    if not 0 < effort < math.inf:
        raise UsageError(f"The effort is {effort!r}. Give a number above 0.")
    model = build_model(find_task(task, section(given, "task")), horizon)
    return solve_model(model, SEARCH_WORK * effort)


def solve_model(model: Model, work: float = SEARCH_WORK) -> Solution:
    best, random = plan(model, model.offered), random_return(model)
    enough = best.value - model.tolerance
    memoryless = best_memoryless(model, Allowance(work))
    if memoryless.lower >= enough:
        memoryless, nodes = Bounds(best.value, best.value), Bounds(1, 1)
    else:
        nodes = nodes_needed(model, best, 2 if memoryless.upper < enough else 1, Allowance(work))
    optimal = Bounds(best.value, best.value)
    # The plan reads the state, so it may promise more than any agent can earn.
    if not model.history_determines_state and nodes.upper == math.inf:
        optimal = Bounds(max(memoryless.lower, random), best.value)
        nodes = Bounds(1, math.inf)
    if nodes.upper == 1:
        memoryless = optimal
    short = memoryless.upper < optimal.lower - model.tolerance
    return Solution(
        bounds={"optimal": optimal, "memoryless": memoryless, "memory_nodes": nodes},
        random=random,
        needs_memory=False if nodes.upper == 1 else (short or nodes.lower > 1 or None),
        history_determines_state=model.history_determines_state,
        states=model.states,
        choices=model.choices,
        over_goals=model.over_goals,
        horizon=model.horizon,
    )
