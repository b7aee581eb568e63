"""Steps several Gymnasium environments and runs the task's tests beside them. Imports no JAX.

Gymnasium's vector environments cannot leave one copy unmoved, and would batch `info` before the
goals are tested.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.errors import TaskError, describe
from subgoal.settings.outline import Outline
from subgoal.tasks.actions import to_env_action
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.task import Task

Order = tuple[bool, bool, int, Any]
"""A `Command` for one environment, as plain values."""
Readings = tuple[tuple[np.ndarray, ...], np.ndarray]
"""The observations' parts and the signals, with an axis of environments."""

_ONE_AT_A_TIME = threading.Lock()
"""Seeds train in threads, and a user's environment need not be safe for that."""


class Recipe(NamedTuple):
    task: Task
    outline: Outline
    scripted: tuple[bool, ...]
    max_steps: int


class EnvBatch:
    def __init__(self, recipe: Recipe, count: int) -> None:
        self._recipe, self._sensor = recipe, Sensor(recipe.task, recipe.outline)
        with _ONE_AT_A_TIME:
            self._envs = [recipe.task.make_env() for _ in range(count)]
        self._seeds: list[int | None] = [None] * count
        self._latest: list[Any] = [None] * count
        self._moves = [0] * count
        self._parts = tuple(np.zeros((count, *p.shape), p.dtype) for p in recipe.outline.parts)
        self._signals = np.zeros((count, self._sensor.layout["mask"].stop), np.float32)
        self._may_be_nan = [self._signals, *(p for p in self._parts if p.dtype == np.float32)]

    def seed(self, seeds: Sequence[int]) -> None:
        """For each environment's next reset."""
        self._seeds = list(seeds)

    def obey(self, orders: Sequence[Order]) -> Readings:
        """The arrays are overwritten by the next call."""
        with _ONE_AT_A_TIME:
            for index, order in enumerate(orders):
                try:
                    self._obey_one(index, *order)
                except TaskError:
                    raise
                except Exception as error:
                    raise TaskError(f"The environment raised {describe(error)}") from error
        if not all(np.isfinite(array).all() for array in self._may_be_nan):
            faults = (
                self._sensor.name_fault([part[index] for part in self._parts], signals)
                for index, signals in enumerate(self._signals.tolist())
            )
            raise TaskError(f"{next(filter(None, faults))}.")
        return self._parts, self._signals

    def _obey_one(self, index: int, playing: bool, moves: bool, goal: int, choice: Any) -> None:
        env, recipe, step = self._envs[index], self._recipe, None
        if not playing:
            observation, info = env.reset(seed=self._seeds[index])
            self._seeds[index], self._moves[index] = None, 0
        elif moves:
            if recipe.scripted[goal]:
                action = self._sensor.scripts[goal](*self._latest[index])
            else:
                action = to_env_action(recipe.outline.actions, choice)
            observation, reward, terminated, truncated, info = env.step(action)
            self._moves[index] += 1
            # A JaxEnv's only truncation is its time limit, and the agent's own replaces that.
            truncated = truncated and not recipe.outline.compiled
            step = (reward, terminated, truncated or self._moves[index] >= recipe.max_steps)
        else:
            return
        self._latest[index] = observation, info
        self._signals[index] = self._sensor.signals(observation, info, step)
        for stored, value in zip(self._parts, self._sensor.parts(observation), strict=True):
            stored[index] = value

    def close(self) -> None:
        for env in self._envs:
            env.close()
