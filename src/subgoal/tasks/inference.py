"""Tries a task briefly, to infer its spec and to fail before any training starts."""

import contextlib
import copy
import difflib
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from msgspec.structs import replace

from subgoal.errors import FAILURES, TaskError, UsageError, describe
from subgoal.tasks.actions import read_actions
from subgoal.tasks.converting import Converter
from subgoal.tasks.nesting import heights
from subgoal.tasks.observations import declared_parts, read_space
from subgoal.tasks.pointers import find_pointers
from subgoal.tasks.scaling import with_jitter_ignored
from subgoal.tasks.sensing import Sensor, guarded, named_rewards, signal_layout
from subgoal.tasks.spaces import path_name, undeclared
from subgoal.tasks.spec import ArraySpec, GoalSpec, TaskSpec
from subgoal.tasks.task import Info, Task
from subgoal.tasks.wrappers import refusing_running_statistics, time_limit

_STEPS, _COPIES = 200, 20
_MOST_NUMBERS_KEPT, _FEWEST_STEPS_KEPT = 10_000_000, 8
_NEARLY_THE_SAME = 0.8


class Inferred(NamedTuple):
    spec: TaskSpec
    step_seconds: float


class RandomStep(NamedTuple):
    """A step of random play, or a reset."""

    number: int
    observation: Any
    info: Info
    outcome: tuple[float, bool, bool] | None = None
    """The reward, and whether it terminated or was truncated."""
    seconds: float = 0.0


def infer_spec(task: Task) -> Inferred:
    with task.make_env() as env:
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise TaskError(f"The environment has no `{name}`. Give it a Gymnasium space.")
        actions, declared = read_actions(env.action_space), declared_parts(env.observation_space)
        if task.action_mask and actions.kind != "discrete":
            raise UsageError("`action_mask` needs a Discrete action space. Remove it.")
        with refusing_running_statistics(env):
            steps = _sample_steps(task, env, declared)
        seen = [step.observation for step in steps if step.observation is not None]
        parts, ignored = read_space(env.observation_space, seen, lambda: env.reset()[0])
        if distances := [goal.within for goal in task.goals if goal.within]:
            parts = [with_jitter_ignored(part, float(min(distances))) for part in parts]
        if task.place is not None:
            _check_copies(task, env)
        limit = getattr(task.env, "max_steps") if task.compiled else time_limit(env)  # noqa: B009
    spec = TaskSpec(
        parts=tuple(parts),
        ignored=tuple(ignored),
        actions=actions,
        action_mask=task.action_mask,
        goals=_goal_specs(task),
        rewards=("task", *sorted({name for step in steps for name in named_rewards(step.info)})),
        has_success=task.success is not None,
        choice_limit=task.choice_limit,
        max_steps=None if limit is None else int(limit),
        compiled=task.compiled,
        has_places=task.place is not None,
    )
    _refuse_a_misspelt_success(task, steps)
    sensor = Sensor(task, spec)
    signals = []
    for step in (step for step in steps if step.observation is not None):
        with _at_step(step.number):
            signals.append(sensor.signals(step.observation, step.info, step.outcome))
            sensor.check(np.array(signals[-1], np.float32))
    spec = _with_arguments_measured(spec, seen, np.array(signals, np.float32))
    return Inferred(spec, float(np.median([step.seconds for step in steps if step.outcome])))


def _with_arguments_measured(spec: TaskSpec, seen: Sequence[Any], signals: np.ndarray) -> TaskSpec:
    layout, pointers, paces = signal_layout(spec), [], []
    rows = signals[:, layout["achieved"]].reshape(len(seen), -1, 1 + spec.argument_size)
    for space, own in zip(spec.arguments.values(), np.unstack(rows, axis=1), strict=True):
        pointers.append(find_pointers(space, spec.parts, seen, own))
        moved = signals[1:, layout["moved"].start] * own[1:, 0] * own[:-1, 0]
        if space.within:
            stride = np.max(moved * np.linalg.norm(np.diff(own[:, 1:], axis=0), axis=1))
            paces.append(int(space.within / max(stride, space.within / _STEPS)))
    return replace(spec, pointers=tuple(pointers), pace=min(paces, default=None))


def _goal_specs(task: Task) -> tuple[GoalSpec, ...]:
    height = heights({goal.name: goal.over for goal in task.goals})
    return tuple(
        GoalSpec(
            g.name, g.once, g.timeout, bool(g.controller), height[g.name], tuple(g.over), g.argument
        )
        for g in task.goals
    )


def random_play(task: Task, env: gym.Env) -> Iterator[RandomStep]:
    """The same steps every time, if the environment follows its seed."""
    env.action_space.seed(0)
    over = True
    for number in range(_STEPS):
        if over:
            with _at_step(number):
                observation, info = env.reset(seed=None if number else 0)
            yield RandomStep(number, observation, info)
        with _at_step(number + 1):
            action, start = random_action(task, env, observation, info), time.perf_counter()
            observation, reward, terminated, truncated, info = env.step(action)
        outcome, over = (float(reward), terminated, truncated), terminated or truncated
        yield RandomStep(number + 1, observation, info, outcome, time.perf_counter() - start)


@contextlib.contextmanager
def _at_step(number: int) -> Iterator[None]:
    try:
        yield
    except TaskError as error:
        raise TaskError(f"At step {number} of random play: {error}") from error


def _sample_steps(task: Task, env: gym.Env, declared: Sequence[ArraySpec]) -> list[RandomStep]:
    """Each is checked against the space. Of large observations only some are kept."""
    converters, size = list(map(Converter, declared)), sum(math.prod(p.shape) for p in declared)
    stride = min(1 + size * _STEPS // _MOST_NUMBERS_KEPT, _STEPS // _FEWEST_STEPS_KEPT)
    steps = []
    for step in random_play(task, env):
        with _at_step(step.number):
            for converter in converters:
                converter.read([converter.pick(step.observation)])
            for path in undeclared(env.observation_space, step.observation):
                raise TaskError(
                    f"The {path_name(path)} is not in its space, so the agent would not see it. "
                    "Add it to the space, or move it to info."
                )
        kept = None if step.number % stride else copy.deepcopy(step.observation)
        steps.append(step._replace(observation=kept))
    return steps


def _refuse_a_misspelt_success(task: Task, steps: Sequence[RandomStep]) -> None:
    """An absent key means no success, so a slip in it would go unnoticed."""
    keys = {str(key) for step in steps for key in step.info}
    if isinstance(task.success, str) and task.success not in keys:
        for near in difflib.get_close_matches(task.success, keys, 1, _NEARLY_THE_SAME):
            raise UsageError(
                f"`success` reads the key {task.success!r}, and info has {near!r}. Correct it; or, "
                f"if it is meant, write lambda _, info: info.get({task.success!r}, False)."
            )


def _check_copies(task: Task, env: gym.Env) -> None:
    """Many engines copy as a new environment, which would make every restart wrong unnoticed."""
    mend = "Give it a __deepcopy__ that keeps its state, or remove `place`."
    observation, info = env.reset(seed=0)
    for _ in range(_COPIES):
        action = random_action(task, env, observation, info)
        try:
            with copy.deepcopy(env) as twin:
                expected = twin.step(action)[:4]
        except FAILURES as error:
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
    if np.shape(mask) != (expected := (getattr(env.action_space, "n"),)):  # noqa: B009
        raise TaskError(f"The action mask has shape {np.shape(mask)}, not ({expected[0]},).")
    return env.action_space.sample(np.asarray(mask, bool).astype(np.int8))
