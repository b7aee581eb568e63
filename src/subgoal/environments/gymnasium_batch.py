"""Steps several Gymnasium environments and runs the task's tests beside them. Imports no JAX.

Gymnasium's vector environments cannot leave one copy unmoved, and would batch `info` before the
goals are tested.
"""

import contextlib
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from subgoal.agents.timestep import Action, Readings
from subgoal.environments.archive import Archive, Snapshot
from subgoal.environments.threads import on_calling_thread
from subgoal.errors import FAILURES, SubgoalError, TaskError, describe
from subgoal.tasks.actions import env_decoder
from subgoal.tasks.converting import Misfit
from subgoal.tasks.sensing import Sensor, guarded, refuse_new_rewards
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task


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


class GymnasiumBatch:
    """A `BatchedEnv`. Each environment is made when first needed. Errors count from `first`."""

    def __init__(self, recipe: Recipe, count: int, first: int = 0) -> None:
        self._recipe, self._sensor, self._first = recipe, Sensor(recipe.task, recipe.spec), first
        self._decode = env_decoder(recipe.spec.actions)
        self._live: list[Snapshot] = []
        self._seeds: list[int | None] = [None] * count
        self._limits = [recipe.max_steps] * count
        self._first_restarting = count - recipe.restarting
        place = recipe.restarting and recipe.task.place
        self._place = guarded(place, "`place`", _hashable) if place else None
        self._picked: list[list[Any]] = [[]] * count
        self._signals = np.zeros((count, self._sensor.layout["mask"].stop), np.float32)

    def seed(self, seeds: Sequence[int]) -> None:
        """Each environment resets next, with its seed."""
        self._seeds = list(seeds)
        self._signals[:, self._sensor.layout["truncated"]] = 1
        if self._place:
            self._archive = Archive(seeds[0], events=len(self._recipe.spec.goals) + 1)

    @on_calling_thread
    def step(self, action: Action) -> tuple[Self, Readings]:
        """Its fields are lists, for as many of the first environments as are wanted."""
        count, layout = len(action.wait), self._sensor.layout
        while len(self._live) < count:
            self._live.append(Snapshot(self._make_env()))
        over = list(map(any, self._signals[:, : layout["truncated"].stop].tolist()))
        for index, (choice, goal, wait, stop) in enumerate(zip(*action, strict=True)):
            try:
                if wait:
                    self._signals[index, layout["first"].start : layout["moved"].stop] = 0
                elif stop or over[index]:
                    self._reset(index)
                else:
                    self._move(index, int(goal), choice)
            except FAILURES as error:
                raise self._blame(index, error) from error
        try:
            return self, self._read(slice(count))
        except Misfit:
            for index in range(count):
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
        return Readings(parts, signals)

    def _blame(self, index: int, error: BaseException) -> TaskError:
        cause = error if isinstance(error, SubgoalError) else f"The task raised {describe(error)}"
        moves = self._live[index].moves
        when = f"on step {moves:,} of its episode" if moves else "at a reset"
        env = f"environment {self._first + index} of {self._recipe.task.name}"
        return TaskError(f"{str(cause).rstrip('.')}. That was {env}, {when}.")

    def _reset(self, index: int) -> None:
        if index >= self._first_restarting and self._archive:
            self._restart(index)
            return
        env, seed, self._seeds[index] = self._live[index].env, self._seeds[index], None
        self._live[index] = live = Snapshot(env)
        live.observation, live.info = env.reset(seed=seed)
        self._sense(index, live, None)
        if self._place:
            live.events = self._events(index)

    def _move(self, index: int, goal: int, choice: Any) -> None:
        recipe, live = self._recipe, self._live[index]
        live.moves += 1
        if recipe.scripted[goal]:
            action = self._sensor.scripts[goal](live.observation, live.info)
        else:
            action = self._decode(choice)
        live.observation, reward, terminated, truncated, live.info = live.env.step(action)
        truncated = recipe.task.truncates(truncated, live.moves, self._limits[index])
        self._sense(index, live, (reward, terminated, truncated))
        if "rewards" in live.info and recipe.rewards is not None:
            refuse_new_rewards(live.info, recipe.rewards)
        if not self._place:
            return
        self._archive.note(live, self._events(index))
        if (place := self._place(live.observation, live.info)) is None:
            live.trail.clear()
            if index >= self._first_restarting:
                self._signals[index, self._sensor.layout["truncated"]] = 1
        elif not (terminated or truncated):
            self._archive.visit(live, place)

    def _restart(self, index: int) -> None:
        self._live[index].env.close()
        self._live[index] = live = self._archive.draw()
        self._limits[index] = min(live.moves + self._recipe.excursion, self._recipe.max_steps)
        self._sense(index, live, None)
        # The agent's memory starts blank, so it is told once which goals it had met on the way.
        self._signals[index, self._sensor.layout["reached"]][:-1] = live.events[:-1]

    def _sense(self, index: int, live: Snapshot, step: tuple[Any, bool, bool] | None) -> None:
        self._signals[index] = self._sensor.signals(live.observation, live.info, step)
        # Copies of an environment may all write into one array.
        picked = self._sensor.pick(live.observation)
        self._picked[index] = [x.copy() if isinstance(x, np.ndarray | list) else x for x in picked]

    def _events(self, index: int) -> np.ndarray:
        signals, layout = self._signals[index], self._sensor.layout
        return np.append(signals[layout["reached"]][:-1], signals[layout["rewards"].start]) > 0

    @on_calling_thread
    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            while self._live:
                stack.callback(self._live.pop().env.close)


def _hashable(place: Any) -> Hashable:
    hash(place)
    return place
