"""Plays a task with no agent, and records what its goals' tests say."""

import itertools
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from subgoal.errors import TaskError
from subgoal.tasks.arguments import achieved_row
from subgoal.tasks.inference import random_action
from subgoal.tasks.sensing import GOAL_ROLES, Sensor, guarded, refuse_new_rewards
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Goal, Info, Task

TESTS = ("reached", "failed", "available")
_LONGEST_EPISODE = 2_000


class Sample(NamedTuple):
    """One step, or the start of an episode."""

    action: Any
    view: int
    """A hash of the observation."""
    reward: float
    terminated: bool
    ended: bool
    truths: tuple[Any, ...]
    """Each of `TESTS` for the first goal, then for the second, and so on. For a goal with an
    argument, `reached` is the numbers of the one that holds, or False."""


class Attempt(NamedTuple):
    seed: int
    samples: list[Sample]

    def answers(self, goal: int, test: str = "reached") -> list[Any]:
        return [sample.truths[goal * len(TESTS) + TESTS.index(test)] for sample in self.samples]

    def holds(self, goal: int, test: str = "reached") -> np.ndarray:
        return np.array(list(map(bool, self.answers(goal, test))))

    def arrivals(self, goal: int) -> np.ndarray:
        """The steps on which the goal came to hold, or to hold with another argument."""
        pairs = itertools.pairwise(self.answers(goal))
        return np.flatnonzero([bool(now) and now != before for before, now in pairs]) + 1


@dataclass
class Trial:
    task: Task
    spec: TaskSpec
    env: gym.Env
    errors: dict[str, str] = field(default_factory=dict)
    """The first error of each test that raised."""
    keys: set[str] = field(default_factory=set)
    """All that `info` has had."""

    def __post_init__(self) -> None:
        self._sensor = Sensor(None, self.spec)
        self._tests = [_test(goal, role) for goal in self.task.goals for role in TESTS]

    def play(self, seed: int, actions: Iterable[Any] | None = None) -> Iterator[Sample]:
        """One episode, under the given actions or random ones."""
        given = itertools.repeat(None, _LONGEST_EPISODE) if actions is None else actions
        step = 0
        try:
            observation, info = self.env.reset(seed=seed)
            yield self._sample(None, observation, info, step)
            for step, action in enumerate(given, 1):
                if action is None:
                    action = random_action(self.task, self.env, observation, info)
                observation, reward, terminated, truncated, info = self.env.step(action)
                yield self._sample(action, observation, info, step, (reward, terminated, truncated))
                if terminated or truncated:
                    return
        except TaskError as error:
            raise TaskError(f"At step {step} of the environment, seed {seed}: {error}") from error

    def explore(self, steps: int, seconds: float) -> list[Attempt]:
        """Random episodes, until either allowance is used up."""
        self.env.action_space.seed(0)
        deadline, attempts = time.monotonic() + seconds, list[Attempt]()
        while steps > 0 and time.monotonic() < deadline:
            samples = self.play(len(attempts))
            first = next(samples)
            rest = itertools.takewhile(lambda _: time.monotonic() < deadline, samples)
            attempts.append(Attempt(len(attempts), [first, *rest]))
            steps -= len(attempts[-1].samples) - 1
        return attempts

    def _sample(
        self, action: Any, observation: Any, info: Info, step: int, outcome: Any = None
    ) -> Sample:
        parts = self._sensor.parts([self._sensor.pick(observation)])
        self._sensor.check(np.array(self._sensor.signals(observation, info, outcome), np.float32))
        refuse_new_rewards(info, self.spec.rewards)
        reward, terminated, truncated = outcome or (0.0, False, False)
        self.keys.update(info)
        truths = []
        for source, test, absent in self._tests:
            try:
                truths.append(test(observation, info) if test else absent)
            except TaskError as error:
                self.errors.setdefault(source, f"At step {step}: {error}")
                truths.append(absent)
        view = hash(tuple(part.tobytes() for part in parts))
        return Sample(action, view, reward, terminated, terminated or truncated, tuple(truths))


def _test(goal: Goal, role: str) -> tuple[str, Any, bool]:
    """Its name, its function if the goal has one, and its answer otherwise."""
    space = goal.argument if role == "reached" else None

    def answer(value: Any) -> Any:
        if not space:
            return bool(value)
        holds, *numbers = achieved_row(space, value, space.size)
        return bool(holds) and tuple(map(float, numbers))

    field = "achieved" if space else role
    source, test = f"`{field}` of goal {goal.name!r}", getattr(goal, field)
    return source, test and guarded(test, source, answer), bool(GOAL_ROLES[role])
