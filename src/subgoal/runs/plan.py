"""A request to train, resolved and checked before anything is written."""

import itertools
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from subgoal.errors import UsageError
from subgoal.runs import folder
from subgoal.runs.folder import Manifest
from subgoal.settings.catalogue import TASKS
from subgoal.settings.parsing import build_record, flatten, section
from subgoal.settings.records import Settings
from subgoal.settings.resolution import as_tables, find_agent, learning_levels, resolve
from subgoal.tasks.goal_file import GoalSource, goal_entries, with_goals
from subgoal.tasks.lookup import find_task
from subgoal.tasks.survey import survey
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget
from subgoal.training.runtime import cache_compilations

_MAX_BUDGET = 2_000_000_000
_MAX_SEED = 2**31 - 1
_MAX_SEEDS = 10_000
_PATIENCE_WITHOUT_SCRIPTS = 10


@dataclass(frozen=True)
class Plan:
    task: Task
    manifest: Manifest
    settings: Settings
    tables: dict[str, Any]
    """What `settings.toml` holds."""
    budget: Budget
    step_seconds: float


def make_plan(
    task: str | Path | Task,
    agent: str,
    goals: GoalSource | None = None,
    /,
    *,
    seed: int = 0,
    seeds: int = 1,
    steps: int | None = None,
    episodes: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    preset, changes = find_agent(agent), flatten(settings or {})
    seeds = whole_number("seeds", seeds, 1, _MAX_SEEDS)
    seed = whole_number("seed", seed, 0, _MAX_SEED - seeds)
    if steps is not None and episodes is not None:
        raise UsageError("Give a budget in steps or in episodes, not both.")
    cache_compilations()
    found = with_goals(find_task(task, section(changes, "task")), goals)
    outline, step_seconds = survey(found)
    resolved = resolve(agent, outline, changes)
    tables = as_tables(resolved)
    built_in = TASKS.get(task) if isinstance(task, str) else None
    if built_in:
        record = build_record(built_in.settings, section(changes, "task"), "task")
        tables = {"task": msgspec.to_builtins(record)} | tables
    if steps is None and episodes is None:
        steps = found.steps
        if built_in:
            unscripted = outline.choice_limit and "controller" in learning_levels(resolved, outline)
            patience = max(preset.patience, _PATIENCE_WITHOUT_SCRIPTS if unscripted else 1)
            patience *= built_in.patience(record)
            steps, episodes = built_in.steps * patience or None, built_in.episodes * patience
    unit, amount = ("episodes", episodes) if steps is None else ("steps", steps)
    manifest = Manifest(
        task=found.name,
        source=found.name if built_in or task == found.name else None,
        env_id=found.env if isinstance(found.env, str) else None,
        agent=agent,
        seeds=list(range(seed, seed + seeds)),
        outline=outline,
        versions=folder.versions(),
        goals=goal_entries(found),
    )
    budget = Budget(**{unit: whole_number(unit, amount, 1, _MAX_BUDGET)})
    return Plan(found, manifest, resolved, tables, budget, step_seconds)


def continue_plan(plan: Plan, path: Path) -> Plan:
    """The plan for a folder that already holds this same run."""
    stored, wanted = folder.read_manifest(path), plan.manifest

    def refuse(difference: str) -> UsageError:
        return UsageError(
            f"{path} holds another run: {difference}. "
            "Give the same as before to resume it, or choose another folder."
        )

    for name in ("agent", "seeds", "env_id"):
        if (before := getattr(stored, name)) != (now := getattr(wanted, name)):
            raise refuse(f"{name} was {before}, not {now}")
    if stored.source in TASKS and stored.source != wanted.task:
        raise refuse(f"the task was {stored.source}, not {wanted.task}")
    if difference := folder.outline_difference(stored.outline, wanted.outline):
        raise refuse(difference)
    for was, given in itertools.zip_longest(stored.goals, wanted.goals):
        if was != given:
            raise refuse(f"goal {(was or given).name!r} had other tests")
    old, new = folder.read_settings(path), flatten(plan.tables)
    for key in sorted(old.keys() & new.keys()):
        if old[key] != new[key] and not key.startswith("run."):
            raise refuse(f"{key} was {old[key]!r}, not {new[key]!r}")
    return replace(plan, manifest=stored)


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    if not (whole and least <= value <= most):
        raise UsageError(f"{name} cannot be {value!r}. Give a whole number, {least} to {most:,}.")
    return int(value)
