"""Runs a task's tests on one step, and lays the results out as one vector of signals."""

import functools
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np

from subgoal.errors import FAILURES, TaskError, describe
from subgoal.tasks.arguments import achieved_row
from subgoal.tasks.converting import Misfit, converter_for
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Function, Info, Task, Test

FLAGS = ("terminated", "truncated", "first", "moved", "success")
_TERMINATED, _TRUNCATED, _FIRST, _MOVED, _SUCCESS, _REWARD = range(len(FLAGS) + 1)
GOAL_ROLES = {"reached": False, "failed": False, "available": True, "reward": 0.0}
"""A goal's tests in the order of the signals, each with its value when it is not given."""
NO_ACTION_ALLOWED = "The action mask allows no action, or holds NaN, and the episode is not over."


def signal_layout(spec: TaskSpec) -> dict[str, slice]:
    """Where each group of signals lies. One vector crosses into JAX faster than many."""
    sizes = dict.fromkeys(FLAGS, 1)
    sizes |= {"rewards": len(spec.rewards)} | dict.fromkeys(GOAL_ROLES, len(spec.goal_names))
    sizes["achieved"] = len(spec.arguments) * (1 + spec.argument_size)
    sizes["mask"] = spec.masked_actions
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def guarded(
    test: Test | float, source: str, convert: Callable[[Any], Any] = lambda x: x
) -> Function:
    """A test as a function whose errors say whose test it was."""
    if isinstance(test, numbers.Real):
        return lambda *_: float(test)

    def run(observation: Any, info: Info) -> Any:
        try:
            return convert(test(observation, info) if callable(test) else info[str(test)])
        except Misfit as error:
            raise TaskError(f"{source} {error}.") from None
        except FAILURES as error:
            if isinstance(error, KeyError) and error.args and error.args[0] not in info:
                keys = ", ".join(map(repr, info))
                raise TaskError(
                    f"{source} reads the key {error.args[0]!r}, which is missing (info has "
                    f"{keys}). Supply it on every step and at reset, for example with `facts`."
                ) from error
            raise TaskError(f"{source} raised {describe(error)}") from error

    return run


def success_test(task: Task, truth: Callable[[Any], Any] = bool) -> Function | None:
    """Many environments set their key only on success. A JaxEnv has every key on every step."""
    if isinstance(key := task.success, str) and not task.compiled:
        return guarded(lambda _, info: info.get(key, False), "`success`", truth)
    return None if key is None else guarded(key, "`success`", truth)


def achieved_tests(task: Task, spec: TaskSpec, xp: Any = np) -> list[Function]:
    """For each goal with an argument. They give an `achieved_row`."""
    return [
        guarded(
            cast(Test, task.goals[goal].achieved),
            f"`achieved` of goal {spec.goals[goal].name!r}",
            functools.partial(achieved_row, space, width=spec.argument_size, xp=xp),
        )
        for goal, space in spec.arguments.items()
    ]


def label_test(task: Task) -> Function | None:
    def name(label: object) -> str:
        return str(label) or "(blank)"

    return None if task.label is None else guarded(task.label, "`label`", name)


def shaped_mask(mask: Any, actions: int) -> Any:
    if np.shape(mask) != (actions,):
        raise Misfit(f"The action mask has shape {np.shape(mask)}, not {(actions,)}.")
    return mask


def named_rewards(info: Info) -> dict[str, Any]:
    published = info.get("rewards")
    return {str(k): v for k, v in published.items()} if isinstance(published, Mapping) else {}


def refuse_new_rewards(info: Info, known: Collection[str]) -> None:
    """A run's columns are set before it starts."""
    for name in named_rewards(info):
        if name not in known:
            raise TaskError(
                f"info['rewards'] has {name!r}, which the first random steps did not show, so it "
                "has no column. Publish it at a reset too, as 0."
            )


class Sensor:
    """The same code reads real values beside an environment and traced ones inside JAX.

    With no task, it runs no tests: no goal is reached and all are available.
    """

    def __init__(self, task: Task | None, spec: TaskSpec, xp: Any = np) -> None:
        """`xp` is JAX's `numpy`, if values are traced."""
        goals, traced = task.goals if task else (), xp is not np
        self.spec, self.layout = spec, signal_layout(spec)
        self.converters = list(map(converter_for, spec.parts))
        truth, number = (_one_value, _one_value) if traced else (bool, _one_number)
        self._untested = [0.0] * self.layout["mask"].stop
        self._tests: list[tuple[int, Function]] = []
        self._sources = {_REWARD: "The reward"}
        self._named: list[tuple[int, Function]] = []
        for index, name in enumerate(spec.rewards[1:], _REWARD + 1):
            self._sources[index] = source = f"info['rewards'][{name!r}]"
            self._named.append((index, guarded(_reward_named(name), source, number)))
        for role, absent in GOAL_ROLES.items():
            self._untested[self.layout[role]] = [absent] * len(spec.goal_names)
            for index, goal in enumerate(goals, self.layout[role].start):
                if (test := getattr(goal, role)) is not None:
                    self._sources[index] = source = f"`{role}` of goal {goal.name!r}"
                    convert = number if role == "reward" else truth
                    self._tests.append((index, guarded(test, source, convert)))
        self._achieved = achieved_tests(task, spec, xp) if task else []
        self._success = task and success_test(task, truth)
        self._mask = spec.action_mask and guarded(spec.action_mask, "`action_mask`")
        # Where the agent can end the episode, or flags are traced, any step may be the last.
        self._success_always = traced or spec.choice_limit is not None
        self.scripts = {
            index: guarded(goal.controller, f"`controller` of goal {goal.name!r}")
            for index, goal in enumerate(goals)
            if goal.controller is not None
        }

    def pick(self, observation: Any) -> list[Any]:
        return [converter.pick(observation) for converter in self.converters]

    def parts(self, picked: Sequence[Sequence[Any]]) -> tuple[np.ndarray, ...]:
        """What was picked from each environment's observation, as one array for each part."""
        pairs = zip(self.converters, zip(*picked, strict=True), strict=True)
        return tuple(converter.read(values) for converter, values in pairs)

    def signals(
        self,
        observation: Any,
        info: Info,
        step: tuple[Any, Any, Any] | None = None,
    ) -> list[Any]:
        """`step` is (reward, terminated, truncated), or None at a reset."""
        signals = self._untested.copy()
        for index, test in self._tests:
            signals[index] = test(observation, info)
        if self._achieved:
            rows = (test(observation, info) for test in self._achieved)
            signals[self.layout["achieved"]] = [number for row in rows for number in row]
        if self._mask:
            mask = shaped_mask(self._mask(observation, info), self.spec.masked_actions)
            signals[self.layout["mask"]] = list(mask)
        if step is None:
            signals[_FIRST] = True
        else:
            signals[_REWARD], signals[_TERMINATED], signals[_TRUNCATED] = step
            signals[_MOVED] = True
            for index, named in self._named:
                signals[index] = named(observation, info)
        if self._success and (self._success_always or signals[_TERMINATED] or signals[_TRUNCATED]):
            signals[_SUCCESS] = self._success(observation, info)
        return signals

    def faults(self, signals: Any) -> Any:
        """Which signals are unusable, along the last axis."""
        xp = signals.__array_namespace__()
        faults = ~xp.isfinite(signals)
        if not self._mask:
            return faults
        ended = signals[..., : self.layout["truncated"].stop].any(axis=-1)
        stuck = ~(signals[..., self.layout["mask"]].any(axis=-1) | ended)
        return faults | (stuck[..., None] & (np.arange(faults.shape[-1]) == faults.shape[-1] - 1))

    def complaint(self, index: int, value: float | None = None) -> str:
        """About the signal at `index`."""
        if index >= self.layout["mask"].start:
            return NO_ACTION_ALLOWED
        source = self._sources.get(index, "A flag")
        return f"{source} was NaN or infinite." if value is None else f"{source} is {value}."

    def check(self, signals: np.ndarray) -> None:
        if (faults := self.faults(signals)).any():
            raise Misfit(self.complaint(np.nonzero(faults)[-1][0], signals[faults][0]))


def _reward_named(name: str) -> Function:
    return lambda _, info: named_rewards(info).get(name, 0.0)


def _one_number(value: Any) -> float:
    return float(value if isinstance(value, int | float) else np.asarray(value).item())


def _one_value(value: Any) -> Any:
    """A traced array of one element counts as that element, as it does in NumPy."""
    return value.reshape(()) if hasattr(value, "reshape") else float(value)
