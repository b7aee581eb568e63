"""Runs a task's tests on one step, and lays the results out as one vector of signals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from subgoal.errors import TaskError, describe
from subgoal.settings.outline import Outline
from subgoal.tasks.observations import path_name, pick
from subgoal.tasks.task import Function, Info, Task, Test

GOAL_ROLES = {"reached": False, "failed": False, "available": True, "reward": 0.0}
"""A goal's tests in the order of the signals, each with its value when it is not given."""


def signal_layout(outline: Outline) -> dict[str, slice]:
    """Where each group of signals lies. One vector crosses into JAX faster than many."""
    sizes = {"terminated": 1, "truncated": 1, "success": 1, "rewards": len(outline.rewards)}
    sizes |= dict.fromkeys(GOAL_ROLES, len(outline.goals))
    sizes["mask"] = int(outline.actions.scale[0]) if outline.action_mask else 0
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def guarded(test: Test, source: str, convert: Callable[[Any], Any] = lambda x: x) -> Function:
    """A test as a function whose errors say whose test it was."""

    def run(observation: Any, info: Info) -> Any:
        try:
            return convert(info[test] if isinstance(test, str) else test(observation, info))
        except Exception as error:
            if isinstance(error, KeyError) and error.args[0] not in info:
                keys = ", ".join(map(repr, info))
                raise TaskError(
                    f"{source} reads the key {error.args[0]!r}, which is missing (info has "
                    f"{keys}). Supply it on every step and at reset, for example with `facts`."
                ) from error
            raise TaskError(f"{source} raised {describe(error)}") from error

    return run


class Sensor:
    """The same code reads real values beside an environment and traced ones inside JAX.

    With no task, it runs no tests: no goal is reached and all are available.
    """

    def __init__(self, task: Task | None, outline: Outline, traced: bool = False) -> None:
        goals = task.goals if task else ()
        self.outline, self.layout = outline, signal_layout(outline)
        truth, number = (_unchanged, _unchanged) if traced else (bool, float)
        self._blank = [0.0] * self.layout["mask"].stop
        self._tests: list[tuple[int, Function]] = []
        self._sources = {self.layout["rewards"].start: "The reward"}
        for role, absent in GOAL_ROLES.items():
            self._blank[self.layout[role]] = [absent] * len(outline.goals)
            for index, goal in enumerate(goals, self.layout[role].start):
                if (test := getattr(goal, role)) is not None:
                    self._sources[index] = source = f"`{role}` of goal {goal.name!r}"
                    convert = number if role == "reward" else truth
                    self._tests.append((index, guarded(test, source, convert)))
        self._success = task and task.success and guarded(task.success, "`success`", truth)
        self._mask = outline.action_mask and guarded(outline.action_mask, "`action_mask`")
        # Where the agent can end the episode, or flags are traced, any step may be the last.
        self._success_always = traced or outline.choice_limit is not None
        self.scripts = {
            index: guarded(goal.controller, f"`controller` of goal {goal.name!r}")
            for index, goal in enumerate(goals)
            if goal.controller is not None
        }

    def parts(self, observation: Any) -> list[Any]:
        return [pick(observation, part.path) for part in self.outline.parts]

    def signals(
        self,
        observation: Any,
        info: Info,
        step: tuple[Any, Any, Any] | None = None,
    ) -> list[Any]:
        """`step` is (reward, terminated, truncated), or None at a reset."""
        signals = self._blank.copy()
        for index, test in self._tests:
            signals[index] = test(observation, info)
        if self._mask:
            signals[self.layout["mask"]] = self._read_mask(self._mask(observation, info))
        if step is not None:
            signals[3], signals[0], signals[1] = step
            for index, name in enumerate(self.outline.rewards[1:], 4):
                signals[index] = info.get("rewards", {}).get(name, 0.0)
        if self._success and (self._success_always or signals[0] or signals[1]):
            signals[2] = self._success(observation, info)
        return signals

    def _read_mask(self, mask: Any) -> list[Any]:
        expected = (int(self.outline.actions.scale[0]),)
        if np.shape(mask) != expected:
            raise TaskError(f"The action mask has shape {np.shape(mask)}, not {expected}.")
        return list(mask)

    def name_fault(self, parts: Sequence[Any], signals: Sequence[float]) -> str | None:
        """What is unusable in one step, if anything is."""
        for part, value in zip(self.outline.parts, parts, strict=True):
            if not np.isfinite(value).all():
                return f"The {path_name(part.path)} holds NaN or infinity"
        for index, value in enumerate(signals):
            if not math.isfinite(value):
                return f"{self._sources.get(index, 'A named reward')} is {value}"
        return None


def _unchanged(value: Any) -> Any:
    return value
