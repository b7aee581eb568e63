"""Resolves every cell against its task and agent, so that no mistake waits for its run."""

import hashlib
import re
from collections.abc import Mapping, Sequence

import msgspec

from subgoal.agents.tally import columns
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs.folder import learned_from
from subgoal.runs.plan import Plan, make_plan
from subgoal.settings.parsing import flatten
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.settings.resolution import as_tables, resolve
from subgoal.studies.cells import Cell
from subgoal.studies.design import Design
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task

Source = str | Task
"""A task as `train` takes it."""

_LONGEST_NAME = 60


class Resolver:
    """Trying a task out is the slow part of a plan, so each is tried once."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources = sources
        self._plans: dict[tuple[str, str], Plan] = {}

    def plan(self, cell: Cell) -> Plan:
        return self.plan_for(cell.task, cell.settings)

    def plan_for(self, task: str, changes: Mapping[str, object]) -> Plan:
        """The default agent's plan for a task."""
        settings = task_settings(changes)
        key = task, repr(sorted(settings.items()))
        if key not in self._plans:
            self._plans[key] = make_plan(self.sources[task], DEFAULT_AGENT, settings=settings)
        return self._plans[key]

    def spec(self, cell: Cell) -> TaskSpec:
        return self.plan(cell).manifest.spec

    def complete(self, cell: Cell, design: Design) -> None:
        """Fills in the cell's budget, settings, metrics and folder."""
        try:
            plan, spec = self.plan(cell), self.spec(cell)
            tables = as_tables(resolve(cell.agent, spec, cell.settings))
        except SubgoalError as error:
            scope = " A [[when]] table limits a setting to some agents or tasks."
            scoped = re.search("has no effect|only built-in tasks", str(error))
            raise UsageError(f"In {cell.label()}: {error}{scope if scoped else ''}") from error
        if not cell.budget:
            # All agents get the same budget, or the comparison would not be fair.
            cell.budget = min(plan.budget)
            cell.unit = plan.budget._fields[plan.budget.index(cell.budget)]
        cell.resolved = flatten({"task": plan.tables.get("task", {})} | tables)
        cell.metrics = recorded_metrics(spec, named_metrics(design))
        cell.folder = f"runs/{_folder_name(cell)}"


def task_file(source: Source) -> str | None:
    """The `file.py` of `file.py:name`."""
    found = isinstance(source, str) and re.fullmatch(r"(.*\.py)(:[^:]*)?", source)
    return found[1] if found else None


def task_settings(changes: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in changes.items() if key.startswith("task.")}


def recorded_metrics(spec: TaskSpec, further: Sequence[str] = ()) -> list[str]:
    """The columns for the whole episode, and those for single goals that are in `further`."""
    return [
        name
        for name in columns(spec)
        if ("/" not in name or name.startswith("reward/") or name in further)
        and (name != "success" or spec.has_success)
    ]


def named_metrics(design: Design) -> list[str]:
    claimed = [name for claim in design.claims for name in (claim.metric, claim.than_metric)]
    return [design.metric, *design.curves, *filter(None, claimed)]


def _folder_name(cell: Cell) -> str:
    """Other settings give another name, so an edited study never mixes old runs with new."""
    identity = msgspec.json.encode([cell.place, learned_from(cell.resolved)], order="sorted")
    words = re.sub(r"[^A-Za-z0-9]+", "-", cell.label()).strip("-")[:_LONGEST_NAME]
    return f"{words}-{hashlib.sha256(identity).hexdigest()[:10]}"
