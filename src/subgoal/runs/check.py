"""`check`: everything that can be learned about a task without training on it."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from gymnasium import spaces

from subgoal.agents.resolution import AgentSource
from subgoal.agents.spec import AgentSpec
from subgoal.analysis.checking.arguments import describe_argument, examine_argument
from subgoal.analysis.checking.findings import (
    Finding,
    GoalOdds,
    absent_success,
    examine,
    goal_odds,
    report_leak,
    unread_text,
)
from subgoal.analysis.checking.leaks import find_leaks
from subgoal.analysis.checking.repeating import unseeded
from subgoal.analysis.checking.trial import Attempt, Trial
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs.plan import Plan, make_plan, whole_number
from subgoal.runs.starting import bytes_needed, refuse_if_too_large
from subgoal.settings.parsing import flatten, section
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.tasks.arguments import with_argument
from subgoal.tasks.goal_file import GoalSource, with_goals
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.lookup import find_task
from subgoal.tasks.observations import describe_part
from subgoal.tasks.spaces import path_name
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget, closing
from subgoal.training.runtime import make_driver
from subgoal.training.state import new_state

_STEPS = 20_000
_SECONDS = 5


class Firing(msgspec.Struct):
    step: int
    goals: list[str]
    """Those that came to hold on this step."""
    reward: float


class GivenRoute(msgspec.Struct):
    """What happened under the actions that the user gave."""

    steps: int
    ended: bool
    total_reward: float
    firings: list[Firing]


class Check(msgspec.Struct):
    """What `check` found. In a notebook it shows as tables."""

    task: str
    observation: dict[str, str]
    """How each part is read."""
    features: int
    actions: str
    steps_per_second: float
    training_megabytes: float | None
    """For one seed, beyond Python and JAX. None if training would stop."""
    random_steps: int
    random_episodes: int
    random_return: float
    goals: list[GoalOdds]
    arguments: dict[str, str]
    """For each goal that takes one, its space, and what random play achieved."""
    findings: list[Finding]
    solution: GivenRoute | None

    def _repr_html_(self) -> str:
        from subgoal.runs.display import show_check  # Matplotlib is slow to import.

        return show_check(self)


def check(
    task: str | Path | Task,
    agent: AgentSource = DEFAULT_AGENT,
    *,
    goals: GoalSource | None = None,
    settings: Mapping[str, Any] | None = None,
    actions: Sequence[Any] | None = None,
    seed: int = 0,
) -> Check:
    """Play a task at random for a few seconds, and report on its spaces and goals.

    Args:
        task: A `Task`, a built-in name, a Gymnasium id, or `path/to/file.py:name`.
        agent: The agent whose training is rehearsed, and whose need of memory is worked out.
        goals: A goals file, to check in place of the task's own goals.
        settings: Changes to that agent, and to a built-in task.
        actions: A known solution, to see which goals fire when.
        seed: Of the reset from which those are played.

    Example:
        >>> subgoal.check("corridor").features
        7
    """
    found = with_goals(find_task(task, section(flatten(settings or {}), "task")), goals)
    spec, step_seconds = infer_spec(dataclasses.replace(found, goals=()))
    names = [goal.name for goal in found.goals]
    taken = {number: space for number, goal in enumerate(found.goals) if (space := goal.argument)}
    with found.make_env() as env:
        trial = Trial(found, spec, env)
        seed = whole_number("seed", seed, 0, 2**63)
        solution = None if actions is None else _replay(trial, actions, seed)
        attempts = trial.explore(_STEPS, _SECONDS)
        odds = goal_odds(names, attempts)
        findings = [Finding("raises", message) for message in trial.errors.values()]
        if not findings:
            findings += examine({n: own for n, own in enumerate(odds) if n not in taken}, attempts)
            for goal, space in taken.items():
                findings += examine_argument(names[goal], space, goal, attempts)
            # Two episodes prove a leak only if the seed decides all else.
            findings += list(unseeded(trial, attempts, _SECONDS)) or (
                report_leak(leak, found.goals) for leak in find_leaks(trial, attempts, _SECONDS)
            )
        findings += (*unread_text(spec), *absent_success(found.success, trial.keys))
        action_space = str(env.action_space)
    megabytes = None
    if not trial.errors:
        plan = make_plan(task, agent, goals, settings=settings)
        try:
            megabytes = _rehearse(plan) / 1e6
        except SubgoalError as error:
            findings.append(Finding("raises", str(error)))
    return Check(
        task=found.name,
        observation={path_name(part.path): describe_part(part) for part in spec.parts}
        | dict.fromkeys(spec.ignored, "text, ignored"),
        features=sum(part.features for part in spec.parts),
        actions=action_space,
        steps_per_second=1 / step_seconds,
        training_megabytes=megabytes,
        random_steps=sum(len(attempt.samples) - 1 for attempt in attempts),
        random_episodes=len(attempts),
        random_return=float(np.mean([_total(attempt) for attempt in attempts])),
        goals=odds,
        arguments={names[n]: describe_argument(space, n, attempts) for n, space in taken.items()},
        findings=findings,
        solution=solution,
    )


def _rehearse(plan: Plan) -> int:
    """Trains for one period, so that what passes is known to train. Returns the bytes needed."""
    agent = AgentSpec(plan.settings, plan.manifest.spec)
    with closing(make_driver(plan.task, agent, plan.settings, plan.step_seconds)) as driver:
        refuse_if_too_large(plan, driver.shapes)
        (group,) = driver.groups([new_state(agent, 0, driver.shapes)])
        group.advance([Budget(steps=1)])
    return bytes_needed(driver.shapes)


def _replay(trial: Trial, actions: Sequence[Any], seed: int) -> GivenRoute:
    space, typed = trial.env.action_space, []
    for number, action in enumerate(actions, 1):
        try:
            typed.append(_typed(space, action))
        except LookupError, TypeError, ValueError:
            raise UsageError(
                f"Action {number} is {action!r}, which does not fit {space}."
            ) from None
        if not space.contains(typed[-1]):
            raise UsageError(f"Action {number} is {action!r}, which is not in {space}.")
    attempt = Attempt(seed, list(trial.play(seed, typed)))
    firings = [Firing(step, [], sample.reward) for step, sample in enumerate(attempt.samples)]
    for number, goal in enumerate(trial.task.goals):
        answers, argument = attempt.answers(number), goal.argument
        for step in attempt.arrivals(number):
            firings[step].goals.append(with_argument(goal.name, argument, answers[step]))
    notable = [firing for firing in firings if firing.goals or firing.reward > 0]
    return GivenRoute(len(firings) - 1, attempt.samples[-1].ended, _total(attempt), notable)


def _typed(space: spaces.Space, action: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _typed(inner, action[key]) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_typed(*pair) for pair in zip(space, action, strict=True))
    given = np.asarray(action)
    if given.dtype.kind not in ("i", np.dtype(space.dtype).kind):
        raise TypeError
    value = given.astype(space.dtype).reshape(space.shape or ())
    return value.item() if isinstance(space, spaces.Discrete) else value


def _total(attempt: Attempt) -> float:
    return sum(sample.reward for sample in attempt.samples)
