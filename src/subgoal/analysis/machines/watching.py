"""Plays episodes, and records what the meta-controller met at each choice and what it picked."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from subgoal.agents.policy import Choice, Policy
from subgoal.analysis.machines.naming import Tally, tally
from subgoal.analysis.solving.dynamics import observation_key
from subgoal.tasks.sensing import Sensor, guarded
from subgoal.tasks.task import Info, Task
from subgoal.training.rollout import play

_MOVES_PER_EPISODE, _LEAST_MOVES = 150, 30_000
"""A lost agent plays to the time limit every time, so a batch has an allowance of moves."""
_LONGEST_SPELT = 6


class Sight(NamedTuple):
    """What is kept of an observation."""

    identity: Hashable
    name: str | None
    """The task's label if it has one; or else a name for an observation that is simple enough."""


class Moment(NamedTuple):
    sight: Sight
    previous: str | None
    reached: bool
    """Whether the previous goal was."""
    asked: str | None = None
    """The goal that this level is pursuing, unless it is the top."""
    view: Hashable = None
    """All that the level is told at this choice, apart from what it remembers."""


class WatchedEpisode(NamedTuple):
    """One episode."""

    moments: list[Moment]
    goals: list[str]
    last: Sight | None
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


def look(task: Task, observation: Any, info: Info) -> Sight:
    if task.label is not None:
        label = guarded(task.label, "`label`", str)(observation, info) or "(blank)"
        return Sight(label, label)
    # A hash stands in for the observation, which may be a large picture.
    return Sight(hash(observation_key(observation)), _name(observation))


def _name(observation: Any) -> str | None:
    if isinstance(observation, tuple) and not all(map(np.isscalar, observation)):
        return None
    values = np.asarray(observation)
    if values.ndim > 1 or values.dtype.kind not in "biuf":
        return None
    if values.ndim == 1 and values.size > 1 and values[values != 0].tolist() == [1]:
        return f"s{values.argmax()}"
    if values.size > _LONGEST_SPELT:
        return None
    return "s" + "_".join(str(value + 0).removesuffix(".0") for value in values.flat)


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
            last = look(task, *env.seen) if episode.terminated else None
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

    def steer(self, choice: Choice) -> str:
        if choice.level != self.level:
            return choice.goal
        sight, reached = look(self.task, *self.env.seen), choice.ending == "reached"
        asked, (observation, info) = (None, *choice.under)[-1], self.env.seen
        told = self.sensor.signals(observation, info)[self.sensor.layout["reached"].start :]
        view = hash((observation_key(observation), tuple(map(float, told)), choice.offered, asked))
        self.moments.append(Moment(sight, choice.previous, reached, asked, view))
        self.goals.append(self.chooser(self.moments[-1]) if self.chooser else choice.goal)
        # The network's goal would be a better stand-in, but then the chooser would not be alone.
        return self.goals[-1] if self.goals[-1] in choice.offered else choice.offered[0]
