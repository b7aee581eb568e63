"""A request to train, resolved and checked before anything is written."""

import itertools
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from subgoal.agents.resolution import AgentSource, as_tables, find_agent, for_task, resolve
from subgoal.agents.settings import Settings
from subgoal.agents.spec import AgentSpec
from subgoal.errors import UsageError
from subgoal.runs import folder
from subgoal.runs.folder import Manifest
from subgoal.settings.parsing import build_record, flatten, section
from subgoal.settings.presets import Agent
from subgoal.tasks.builtin.catalogue import TASKS
from subgoal.tasks.fingerprint import fingerprint, first_edit, steady
from subgoal.tasks.goal_file import GoalSource, goal_entries, with_goals
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget

_MAX_BUDGET = 2_000_000_000
_MAX_SEED = 2**31 - 1
_MAX_SEEDS = 10_000
_PATIENCE_WITHOUT_SCRIPTS = 10
_TRAITS = {"has_success": "a `success`", "has_places": "a `place`", "compiled": "a JaxEnv"}


@dataclass(frozen=True)
class Plan:
    task: Task
    agent: Agent
    manifest: Manifest
    settings: Settings
    tables: dict[str, Any]
    """What `settings.toml` holds."""
    budget: Budget
    step_seconds: float
    changes: dict[str, Any]
    """The user's own settings."""
    rewards: tuple[str, ...]
    """Those that the task is known to publish. A resumed run may have columns for fewer."""
    start_from: Path | None
    edited: bool = False
    """The task's code is not what a resumed run began with, and the user has allowed that."""

    @property
    def agent_with_code(self) -> Agent:
        """Code may also come among the user's own settings."""
        return Agent(self.agent, self.settings.code)


def make_plan(
    task: str | Path | Task,
    agent: AgentSource,
    goals: GoalSource | None = None,
    start_from: Path | None = None,
    /,
    *,
    seed: int = 0,
    seeds: int = 1,
    steps: int | None = None,
    episodes: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    agent, changes = find_agent(agent), flatten(settings or {})
    seeds = whole_number("seeds", seeds, 1, _MAX_SEEDS)
    seed = whole_number("seed", seed, 0, _MAX_SEED - seeds)
    if steps is not None and episodes is not None:
        raise UsageError("Give a budget in steps or in episodes, not both.")
    found = with_goals(find_task(task, section(changes, "task")), goals)
    unused = fingerprint(found)
    spec, step_seconds = infer_spec(found)
    agent = for_task(agent, spec, changes)
    resolved = resolve(agent, spec, changes, bool(start_from))
    tables = _tables(resolved)
    built_in = TASKS.get(task) if isinstance(task, str) else None
    if built_in:
        record = build_record(built_in.settings, section(changes, "task"), "task")
        tables = {"task": msgspec.json.decode(msgspec.json.encode(record))} | tables
    if steps is None and episodes is None:
        steps = found.steps
        if built_in:
            unscripted = spec.choice_limit and AgentSpec(resolved, spec).levels[0].learns
            patience = max(
                math.prod(each.patience for each in agent.lineage),
                _PATIENCE_WITHOUT_SCRIPTS if unscripted else 1,
            )
            patience *= built_in.patience(record)
            steps, episodes = built_in.steps * patience or None, built_in.episodes * patience
    unit, amount = ("episodes", episodes) if steps is None else ("steps", steps)
    manifest = Manifest(
        task=found.name,
        source=found.name if built_in or task == found.name else None,
        env_id=found.env if isinstance(found.env, str) else None,
        agent=agent.name,
        seeds=list(range(seed, seed + seeds)),
        spec=spec,
        versions=folder.versions(),
        goals=goal_entries(found),
        settings=folder.learned_from(tables),
        fingerprint=steady(unused, fingerprint(None if built_in else found, resolved.code)),
    )
    budget = Budget(**{unit: whole_number(unit, amount, 1, _MAX_BUDGET)})
    return Plan(
        found,
        agent,
        manifest,
        resolved,
        tables,
        budget,
        step_seconds,
        changes,
        spec.rewards,
        start_from,
    )


def _tables(settings: Settings) -> dict[str, Any]:
    tables = as_tables(settings)
    # Given once, it must not pass to every run that takes this file as its --config.
    del tables["run"]["allow_changed_task"]
    return tables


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
    if plan.start_from and not (stored.origin and stored.origin.is_from(plan.start_from)):
        raise refuse(f"it started from {stored.origin.run if stored.origin else 'nothing'}")
    if stored.source in TASKS and stored.source != wanted.task:
        raise refuse(f"the task was {stored.source}, not {wanted.task}")
    if difference := folder.spec_difference(stored.spec, wanted.spec):
        raise refuse(difference)
    for was, given in itertools.zip_longest(stored.goals, wanted.goals):
        if was != given:
            raise refuse(f"goal {(was or given).name!r} had other tests")
    for trait, words in _TRAITS.items():
        if (had := getattr(stored.spec, trait)) != getattr(wanted.spec, trait):
            raise refuse(f"its task {'had' if had else 'did not have'} {words}")
    edit, spec = task_edit(stored, wanted), stored.spec
    if edit and not plan.settings.run.allow_changed_task:
        raise changed_task(path, edit, plan)
    if edit:
        spec = msgspec.structs.replace(spec, max_steps=wanted.spec.max_steps)
    settings = resolve(plan.agent, spec, plan.changes, bool(plan.start_from))
    tables = {name: plan.tables[name] for name in plan.tables if name == "task"} | _tables(settings)
    old, new = folder.read_settings(path, stored), folder.learned_from(tables)
    for key in sorted(old.keys() & new.keys() - ({"training.max_steps"} if edit else set())):
        if old[key] != new[key]:
            raise refuse(f"{key} was {old[key]!r}, not {new[key]!r}")
    # A counter that earlier training has moved is left out, as it was then.
    known = wanted.fingerprint if edit or not stored.fingerprint else stored.fingerprint
    manifest = msgspec.structs.replace(stored, spec=spec, settings=new, fingerprint=known)
    return replace(plan, manifest=manifest, settings=settings, tables=tables, edited=bool(edit))


def task_edit(stored: Manifest, wanted: Manifest) -> str | None:
    """What in a task has changed since a run began, though the run's networks still fit it."""
    if stored.spec.max_steps not in (None, wanted.spec.max_steps):
        return "the time limit"
    return first_edit(stored.fingerprint, wanted.fingerprint)


def changed_task(path: Path, edit: str, plan: Plan) -> UsageError:
    what = "task or agent" if plan.settings.code else "task"
    return UsageError(
        f"The {what} has changed since {path} was trained: {edit} differs. Choose another folder "
        f"with --out. Or, to train on with it as it is now, set run.allow_changed_task=true."
    )


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0
    if not (whole and least <= value <= most):
        raise UsageError(f"{name} cannot be {value!r}. Give a whole number, {least} to {most:,}.")
    return int(value)
