"""Plays episodes, and records what the meta-controller met at each choice and what it picked."""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from subgoal.agents.policy import Choice, Policy
from subgoal.analysis.machines.naming import Tally, tally
from subgoal.analysis.solving.dynamics import observation_key
from subgoal.tasks.arguments import split_goal
from subgoal.tasks.naming import observation_name
from subgoal.tasks.pointers import LARGEST_POINTED_INTO
from subgoal.tasks.sensing import Sensor, label_test
from subgoal.tasks.task import Info, Task
from subgoal.training.rollout import play

_MOVES_PER_EPISODE, _LEAST_MOVES = 150, 30_000
"""A lost agent plays to the time limit every time, so a batch has an allowance of moves."""


class Moment(NamedTuple):
    sight: str
    previous: str | None
    reached: bool
    """Whether the previous goal was."""
    asked: str | None = None
    """The goal that this level is pursuing, unless it is the top."""
    view: Hashable = None
    """All that the level is told at this choice, apart from what it remembers."""
    argument: Any = None
    """The network's, for the goal that it would choose."""
    seen: Sequence[Any] = ()
    """With an argument: each part of the observation that is small, and otherwise None."""


class WatchedEpisode(NamedTuple):
    """One episode."""

    moments: list[Moment]
    goals: list[str]
    last: str | None
    """None if the episode was cut short."""
    total_reward: float
    success: bool | None
    tally: Tally


Chooser = Callable[[Moment], str]


class _Latest(gym.Wrapper):
    """A `Choice` does not say where it is made, so this keeps the latest step."""

    seen: tuple[Any, Info]

    def reset(self, **arguments: Any) -> Any:
        self.seen = self.env.reset(**arguments)
        return self.seen

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.seen = result[0], result[-1]
        return result


def look(task: Task, sensor: Sensor, observation: Any, info: Info) -> str:
    """The task's label if it has one, or else a name for the observation."""
    if label := label_test(task):
        return label(observation, info)
    return observation_name(observation, sensor.parts([sensor.pick(observation)]))


def watch(
    policy: Policy,
    task: Task,
    level: int,
    seeds: Sequence[int],
    new_chooser: Callable[[], Chooser] | None = None,
) -> list[WatchedEpisode]:
    """One episode for each seed. A chooser takes the place of that level for an episode."""
    records, moves_left = [], max(_LEAST_MOVES, _MOVES_PER_EPISODE * len(seeds))
    sensor = Sensor(task, policy.agent.task)
    with _Latest(task.make_env()) as env:
        for seed in seeds:
            scribe = _Scribe(task, sensor, env, level, new_chooser() if new_chooser else None)
            episode = play(policy, task, env, seed, scribe.steer)
            last = look(task, sensor, *env.seen) if episode.terminated else None
            outcome = (
                last,
                episode.total_reward,
                episode.success,
                tally(episode, sensor, policy.agent.task),
            )
            records.append(WatchedEpisode(scribe.moments, scribe.goals, *outcome))
            if (moves_left := moves_left - len(episode)) < 0:
                break
    return records


class _Scribe:
    def __init__(
        self, task: Task, sensor: Sensor, env: _Latest, level: int, chooser: Chooser | None
    ) -> None:
        self.task, self.env, self.level, self.chooser = task, env, level, chooser
        self.sensor = sensor
        self.moments: list[Moment] = []
        self.goals: list[str] = []

    def steer(self, choice: Choice) -> str | tuple[str, Any]:
        if choice.level != self.level:
            return choice.goal
        sight, reached = look(self.task, self.sensor, *self.env.seen), choice.ending == "reached"
        asked, (observation, info) = (None, *choice.under)[-1], self.env.seen
        told = self.sensor.signals(observation, info)[self.sensor.layout["reached"].start :]
        view = hash((observation_key(observation), tuple(map(float, told)), choice.offered, asked))
        seen = () if choice.argument is None else self._small_parts(observation)
        moment = Moment(sight, choice.previous, reached, asked, view, choice.argument, seen)
        self.moments.append(moment)
        self.goals.append(self.chooser(moment) if self.chooser else choice.goal)
        goal, argument = split_goal(self.goals[-1], self.sensor.spec.goal_names)
        # The network's goal would be a better stand-in, but then the chooser would not be alone.
        return (goal, argument) if goal in choice.offered else choice.offered[0]

    def _small_parts(self, observation: Any) -> list[Any]:
        picked = self.sensor.pick(observation)
        return [copy.copy(x) if np.size(x) <= LARGEST_POINTED_INTO else None for x in picked]
