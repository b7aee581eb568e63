"""Resolves every cell against its task and agent, so that no mistake waits for its run."""

import functools
import hashlib
import re
from collections.abc import Mapping, Sequence

import msgspec

from subgoal.agents.resolution import AgentSource, as_tables, find_agent, resolve
from subgoal.agents.statistics import columns
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs.folder import learned_from
from subgoal.runs.plan import Plan, make_plan
from subgoal.settings.parsing import flatten
from subgoal.settings.presets import AGENTS, DEFAULT_AGENT
from subgoal.studies.cells import Cell
from subgoal.studies.design import Design
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task

Source = str | Task
"""A task as `train` takes it."""

_LONGEST_NAME = 60


class Resolver:
    """Trying a task out is the slow part of a plan, so each is tried once."""

    def __init__(
        self, sources: Mapping[str, Source], agents: Mapping[str, AgentSource] | None = None
    ) -> None:
        """Both are by their names in the study. A stock agent need not be among the `agents`."""
        self.sources, self.agents = sources, agents or {}
        self._plans: dict[tuple[str, str, str], Plan] = {}
        self.agent = functools.cache(lambda name: find_agent(self.agents.get(name, name)))

    def plan(self, cell: Cell) -> Plan:
        """For its task, and for any code of the user's own in its agent."""
        return self.plan_for(
            cell.task,
            cell.settings,
            DEFAULT_AGENT if self.agent(cell.agent) in AGENTS.values() else cell.agent,
        )

    def plan_for(
        self, task: str, changes: Mapping[str, object], agent: str = DEFAULT_AGENT
    ) -> Plan:
        settings = task_settings(changes)
        key = task, agent, repr(sorted(settings.items()))
        if key not in self._plans:
            self._plans[key] = make_plan(self.sources[task], self.agent(agent), settings=settings)
        return self._plans[key]

    def spec(self, cell: Cell) -> TaskSpec:
        return self.plan_for(cell.task, cell.settings).manifest.spec

    def complete(self, cell: Cell, design: Design) -> None:
        """Fills in the cell's budget, settings, metrics and folder."""
        try:
            plan, spec = self.plan_for(cell.task, cell.settings), self.spec(cell)
            tables = as_tables(resolve(self.agent(cell.agent), spec, cell.settings))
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


def file_of(source: object) -> str | None:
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
