"""Steps several Gymnasium environments and runs the task's tests beside them. Imports no JAX.

Gymnasium's vector environments cannot leave one copy unmoved, and would batch `info` before the
goals are tested.
"""

import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.errors import TaskError, describe
from subgoal.settings.outline import Outline
from subgoal.tasks.actions import to_env_action
from subgoal.tasks.sensing import Sensor, guarded
from subgoal.tasks.task import Task
from subgoal.training.archive import Archive, Journey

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
    restarting: int = 0
    """So many of the last environments restart from places, once there are some."""
    excursion: int = 0


class EnvBatch:
    def __init__(self, recipe: Recipe, count: int) -> None:
        self._recipe, self._sensor = recipe, Sensor(recipe.task, recipe.outline)
        with _ONE_AT_A_TIME:
            self._journeys = [Journey(recipe.task.make_env()) for _ in range(count)]
        self._seeds: list[int | None] = [None] * count
        self._limits = [recipe.max_steps] * count
        self._first_restarting = count - recipe.restarting
        place = recipe.restarting and recipe.task.place
        self._place = guarded(place, "`place`", _hashable) if place else None
        self._parts = tuple(np.zeros((count, *p.shape), p.dtype) for p in recipe.outline.parts)
        self._signals = np.zeros((count, self._sensor.layout["mask"].stop), np.float32)
        self._may_be_nan = [self._signals, *(p for p in self._parts if p.dtype == np.float32)]

    def seed(self, seeds: Sequence[int]) -> None:
        """For each environment's next reset."""
        self._seeds = list(seeds)
        if self._place:
            self._archive = Archive(seeds[0], events=len(self._recipe.outline.goals) + 1)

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
        if playing:
            if moves:
                self._move(index, goal, choice)
        elif index >= self._first_restarting and self._archive:
            self._restart(index)
        else:
            env, seed, self._seeds[index] = self._journeys[index].env, self._seeds[index], None
            self._journeys[index] = journey = Journey(env, *env.reset(seed=seed))
            self._sense(index, journey, None)
            if self._place:
                journey.events = self._events(index)

    def _move(self, index: int, goal: int, choice: Any) -> None:
        recipe, journey = self._recipe, self._journeys[index]
        if recipe.scripted[goal]:
            action = self._sensor.scripts[goal](journey.observation, journey.info)
        else:
            action = to_env_action(recipe.outline.actions, choice)
        journey.observation, reward, terminated, truncated, journey.info = journey.env.step(action)
        journey.moves += 1
        truncated = recipe.task.truncates(truncated, journey.moves, self._limits[index])
        self._sense(index, journey, (reward, terminated, truncated))
        if not self._place:
            return
        self._archive.note(journey, self._events(index))
        if (place := self._place(journey.observation, journey.info)) is None:
            journey.trail.clear()
            if index >= self._first_restarting:
                self._signals[index, self._sensor.layout["truncated"]] = 1
        elif not (terminated or truncated):
            self._archive.visit(journey, place)

    def _restart(self, index: int) -> None:
        self._journeys[index].env.close()
        self._journeys[index] = journey = self._archive.draw()
        self._limits[index] = min(journey.moves + self._recipe.excursion, self._recipe.max_steps)
        self._sense(index, journey, None)
        # The agent's memory starts blank, so it is told once which goals it had met on the way.
        self._signals[index, self._sensor.layout["reached"]] = journey.events[:-1]

    def _sense(self, index: int, journey: Journey, step: tuple[Any, bool, bool] | None) -> None:
        self._signals[index] = self._sensor.signals(journey.observation, journey.info, step)
        for stored, value in zip(self._parts, self._sensor.parts(journey.observation), strict=True):
            stored[index] = value

    def _events(self, index: int) -> np.ndarray:
        signals, layout = self._signals[index], self._sensor.layout
        return np.append(signals[layout["reached"]], signals[layout["rewards"].start]) > 0

    def close(self) -> None:
        for journey in self._journeys:
            journey.env.close()


def _hashable(place: Any) -> Hashable:
    hash(place)
    return place
