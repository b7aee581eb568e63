"""One episode played by a `Policy`, recorded step by step."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from subgoal.agents.policy import Policy, Steer
from subgoal.errors import TaskError
from subgoal.tasks.arguments import with_argument
from subgoal.tasks.sensing import success_test
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Info, Task


@dataclass
class Step:
    observation: Any
    info: Info
    goal: str | None
    action: Any
    reward: float
    ending: str | None = None
    """Why the option ended with this move: "reached", "failed", "timed out" or "cut"."""
    argument: Any = None
    """That of `goal`, if it takes one."""


@dataclass
class Option:
    """One of the controller's."""

    goal: str
    under: tuple[str, ...] = ()
    """The goals of any levels between it and the top, from the highest."""
    moves: int = 0
    ending: str | None = None
    argument: Any = None

    def written(self, task: TaskSpec) -> str:
        """The goal with any argument, as in `face(2, 0)`, given the run's `spec` as `task`."""
        return with_argument(self.goal, task.spaces.get(self.goal), self.argument)


@dataclass
class Episode:
    """A sequence of steps, which also knows its options and how it ended."""

    steps: list[Step] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    last_observation: Any = None
    last_info: Info = field(default_factory=dict)
    terminated: bool = False
    over: bool = False
    success: bool | None = None

    @property
    def total_reward(self) -> float:
        return sum(step.reward for step in self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> Step:
        return self.steps[index]

    def _close_option(self, ending: str | None) -> None:
        if self.options:
            self.options[-1].ending = ending
            if self.options[-1].moves:
                self.steps[-1].ending = ending


def play(
    policy: Policy,
    task: Task,
    env: gym.Env,
    seed: int | None,
    steer: Steer | None = None,
    watch: Callable[[Episode], None] | None = None,
) -> Episode:
    """Play by the rules of training. `watch` is called before each move and after the last."""
    episode, truncated = Episode(), False
    observation, info = env.reset(seed=seed)
    policy.reset()
    while not (episode.terminated or truncated):
        episode.last_observation, episode.last_info = copy.deepcopy(observation), info
        before = policy.snapshot()
        action = policy.act(observation, info, steer)
        for choice in policy.choices:
            if choice.level == 2:
                episode._close_option(choice.ending)
                episode.options.append(Option(choice.goal, choice.under, argument=choice.argument))
        if policy.out_of_choices:
            policy.restore(before)
            break
        if watch:
            watch(episode)
        seen, told = episode.last_observation, info
        try:
            observation, reward, episode.terminated, truncated, info = env.step(action)
        except TaskError as error:
            raise TaskError(f"At step {len(episode) + 1:,} of {task.name}: {error}") from error
        episode.steps.append(
            Step(seen, told, policy.goal, action, float(reward), argument=policy.argument)
        )
        if episode.options:
            episode.options[-1].moves += 1
        truncated = task.truncates(truncated, len(episode), policy.agent.max_steps)
    idle = episode.options and not episode.options[-1].moves
    episode._close_option("reached" if idle else policy.finish(observation, info))
    episode.last_observation, episode.last_info = copy.deepcopy(observation), info
    episode.over = True
    if success := success_test(task):
        episode.success = success(observation, info)
    if watch:
        watch(episode)
    return episode
