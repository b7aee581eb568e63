"""Tries a task briefly, to outline it and to fail before any training starts."""

import copy
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from subgoal.errors import SubgoalError, TaskError, UsageError, describe
from subgoal.settings.outline import GoalOutline, Outline
from subgoal.tasks.actions import read_actions
from subgoal.tasks.nesting import heights
from subgoal.tasks.observations import read_space
from subgoal.tasks.sensing import Sensor, guarded
from subgoal.tasks.task import Info, Task

_STEPS, _COPIES = 200, 20


class Survey(NamedTuple):
    outline: Outline
    step_seconds: float


def survey(task: Task) -> Survey:
    with task.make_env() as env:
        actions = read_actions(env.action_space)
        if task.action_mask and actions.kind != "discrete":
            raise UsageError("`action_mask` needs a Discrete action space. Remove it.")
        steps, seconds = _random_play(task, env)
        parts, ignored = read_space(env.observation_space, [seen for seen, _ in steps])
        if task.place is not None:
            _check_copies(task, env)
        limit = env.spec.max_episode_steps if env.spec else None
    published = [info["rewards"] for _, info in steps if isinstance(info.get("rewards"), Mapping)]
    outline = Outline(
        parts=tuple(parts),
        ignored=tuple(ignored),
        actions=actions,
        action_mask=task.action_mask,
        goals=_outline_goals(task),
        rewards=("task", *sorted({name for rewards in published for name in rewards} - {"task"})),
        has_success=task.success is not None,
        choice_limit=task.choice_limit,
        max_steps=getattr(task.env, "max_steps") if task.compiled else limit,  # noqa: B009
        compiled=task.compiled,
        has_places=task.place is not None,
    )
    sensor = Sensor(task, outline)
    for number, (observation, info) in enumerate(steps):
        step = (info["previous"]["reward"], False, False)
        try:
            signals = sensor.signals(observation, info, step)
            if fault := sensor.name_fault(sensor.parts(observation), signals):
                raise TaskError(f"{fault}.")
        except TaskError as error:
            raise TaskError(f"At step {number} of random play: {error}") from error
    return Survey(outline, seconds)


def _outline_goals(task: Task) -> tuple[GoalOutline, ...]:
    height = heights({goal.name: goal.over for goal in task.goals})
    return tuple(
        GoalOutline(g.name, g.once, g.timeout, bool(g.controller), height[g.name], tuple(g.over))
        for g in task.goals
    )


def _random_play(task: Task, env: gym.Env) -> tuple[list[tuple[Any, Info]], float]:
    """The same steps every time, and the median seconds that one took."""
    env.action_space.seed(0)
    steps: list[tuple[Any, Info]] = []
    seconds = []
    try:
        observation, info = env.reset(seed=0)
        for _ in range(_STEPS):
            steps.append((copy.deepcopy(observation), info))
            action = random_action(task, env, observation, info)
            start = time.perf_counter()
            observation, _, terminated, truncated, info = env.step(action)
            seconds.append(time.perf_counter() - start)
            if terminated or truncated:
                steps.append((copy.deepcopy(observation), info))
                observation, info = env.reset()
    except SubgoalError:
        raise
    except Exception as error:
        raise TaskError(
            f"At step {len(steps)} of random play: The environment raised {describe(error)}"
        ) from error
    return steps, sorted(seconds)[len(seconds) // 2]


def _check_copies(task: Task, env: gym.Env) -> None:
    """Many engines copy as a new environment, which would make every restart wrong unnoticed."""
    mend = "Give it a __deepcopy__ that keeps its state, or remove `place`."
    observation, info = env.reset(seed=0)
    for _ in range(_COPIES):
        action = random_action(task, env, observation, info)
        try:
            with copy.deepcopy(env) as twin:
                expected = twin.step(action)[:4]
        except Exception as error:
            raise TaskError(
                f"A copy of the environment raised {describe(error)}. {mend}"
            ) from error
        observation, reward, terminated, truncated, info = env.step(action)
        if not data_equivalence(expected, (observation, reward, terminated, truncated)):
            raise TaskError(f"A copy of the environment does not go on as it does. {mend}")
        if terminated or truncated:
            observation, info = env.reset()


def random_action(task: Task, env: gym.Env, observation: Any, info: Info) -> Any:
    """A uniform action, of those that the task's mask allows."""
    if task.action_mask is None:
        return env.action_space.sample()
    mask = guarded(task.action_mask, "`action_mask`")(observation, info)
    return env.action_space.sample(np.asarray(mask, bool).astype(np.int8))
