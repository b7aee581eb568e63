"""Steps several Gymnasium environments and runs the task's tests beside them. Imports no JAX.

Gymnasium's vector environments cannot leave one copy unmoved, and would batch `info` before the
goals are tested.
"""

import contextlib
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from subgoal.errors import FAILURES, SubgoalError, TaskError, describe
from subgoal.tasks.actions import env_decoder
from subgoal.tasks.converting import Misfit
from subgoal.tasks.sensing import Sensor, guarded, refuse_new_rewards
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task
from subgoal.training.archive import Archive, Snapshot
from subgoal.training.threads import on_calling_thread

Order = tuple[bool, bool, int, Any]
"""A `Command` for one environment, as plain values."""
Readings = tuple[tuple[np.ndarray, ...], np.ndarray]
"""The observations' parts and the signals, with an axis of environments."""


class Recipe(NamedTuple):
    task: Task
    spec: TaskSpec
    scripted: tuple[bool, ...]
    max_steps: int
    restarting: int = 0
    """So many of the last environments restart from places, once there are some."""
    excursion: int = 0
    rewards: Collection[str] | None = None
    """The only names that `info["rewards"]` may have, if that matters."""


class EnvBatch:
    """Each environment is made when it first has to reset. Errors number them from `first`."""

    def __init__(self, recipe: Recipe, count: int, first: int = 0) -> None:
        self._recipe, self._sensor, self._first = recipe, Sensor(recipe.task, recipe.spec), first
        self._decode = env_decoder(recipe.spec.actions)
        self._snapshots: list[Snapshot] = []
        self._seeds: list[int | None] = [None] * count
        self._limits = [recipe.max_steps] * count
        self._first_restarting = count - recipe.restarting
        place = recipe.restarting and recipe.task.place
        self._place = guarded(place, "`place`", _hashable) if place else None
        self._picked: list[list[Any]] = [[]] * count
        self._signals = np.zeros((count, self._sensor.layout["mask"].stop), np.float32)

    def seed(self, seeds: Sequence[int]) -> None:
        """For each environment's next reset."""
        self._seeds = list(seeds)
        if self._place:
            self._archive = Archive(seeds[0], events=len(self._recipe.spec.goals) + 1)

    @on_calling_thread
    def obey(self, orders: Sequence[Order]) -> Readings:
        """For as many environments as there are orders."""
        while len(self._snapshots) < len(orders):
            self._snapshots.append(Snapshot(self._make_env()))
        for index, order in enumerate(orders):
            try:
                self._obey_one(index, *order)
            except FAILURES as error:
                raise self._blame(index, error) from error
        try:
            return self._read(slice(len(orders)))
        except Misfit:
            for index in range(len(orders)):
                try:
                    self._read(slice(index, index + 1))
                except Misfit as error:
                    raise self._blame(index, error) from None
            raise

    def _make_env(self) -> gym.Env:
        try:
            return self._recipe.task.make_env()
        except TaskError as error:
            raise TaskError(
                f"{error}. If only one may exist at a time, set training.envs=1."
            ) from error

    def _read(self, envs: slice) -> Readings:
        parts, signals = self._sensor.parts(self._picked[envs]), self._signals[envs].copy()
        self._sensor.check(signals)
        return parts, signals

    def _blame(self, index: int, error: BaseException) -> TaskError:
        cause = error if isinstance(error, SubgoalError) else f"The task raised {describe(error)}"
        moves = self._snapshots[index].moves
        when = f"on step {moves:,} of its episode" if moves else "at a reset"
        env = f"environment {self._first + index} of {self._recipe.task.name}"
        return TaskError(f"{str(cause).rstrip('.')}. That was {env}, {when}.")

    def _obey_one(self, index: int, playing: bool, moves: bool, goal: int, choice: Any) -> None:
        if playing:
            if moves:
                self._move(index, goal, choice)
        elif index >= self._first_restarting and self._archive:
            self._restart(index)
        else:
            env, seed, self._seeds[index] = self._snapshots[index].env, self._seeds[index], None
            self._snapshots[index] = snapshot = Snapshot(env)
            snapshot.observation, snapshot.info = env.reset(seed=seed)
            self._sense(index, snapshot, None)
            if self._place:
                snapshot.events = self._events(index)

    def _move(self, index: int, goal: int, choice: Any) -> None:
        recipe, snapshot = self._recipe, self._snapshots[index]
        snapshot.moves += 1
        if recipe.scripted[goal]:
            action = self._sensor.scripts[goal](snapshot.observation, snapshot.info)
        else:
            action = self._decode(choice)
        snapshot.observation, reward, terminated, truncated, snapshot.info = snapshot.env.step(
            action
        )
        truncated = recipe.task.truncates(truncated, snapshot.moves, self._limits[index])
        self._sense(index, snapshot, (reward, terminated, truncated))
        if "rewards" in snapshot.info and recipe.rewards is not None:
            refuse_new_rewards(snapshot.info, recipe.rewards)
        if not self._place:
            return
        self._archive.note(snapshot, self._events(index))
        if (place := self._place(snapshot.observation, snapshot.info)) is None:
            snapshot.trail.clear()
            if index >= self._first_restarting:
                self._signals[index, self._sensor.layout["truncated"]] = 1
        elif not (terminated or truncated):
            self._archive.visit(snapshot, place)

    def _restart(self, index: int) -> None:
        self._snapshots[index].env.close()
        self._snapshots[index] = snapshot = self._archive.draw()
        self._limits[index] = min(snapshot.moves + self._recipe.excursion, self._recipe.max_steps)
        self._sense(index, snapshot, None)
        # The agent's memory starts blank, so it is told once which goals it had met on the way.
        self._signals[index, self._sensor.layout["reached"]] = snapshot.events[:-1]

    def _sense(self, index: int, snapshot: Snapshot, step: tuple[Any, bool, bool] | None) -> None:
        self._signals[index] = self._sensor.signals(snapshot.observation, snapshot.info, step)
        # Copies of an environment may all write into one array.
        picked = self._sensor.pick(snapshot.observation)
        self._picked[index] = [x.copy() if isinstance(x, np.ndarray | list) else x for x in picked]

    def _events(self, index: int) -> np.ndarray:
        signals, layout = self._signals[index], self._sensor.layout
        return np.append(signals[layout["reached"]], signals[layout["rewards"].start]) > 0

    @on_calling_thread
    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            while self._snapshots:
                stack.callback(self._snapshots.pop().env.close)


def _hashable(place: Any) -> Hashable:
    hash(place)
    return place
