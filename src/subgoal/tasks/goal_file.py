"""Goals as a TOML file that a person can edit. It is data only."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from subgoal.errors import UsageError, unknown
from subgoal.settings.parsing import read_toml
from subgoal.settings.records import Record
from subgoal.tasks.conditions import AllOf, Condition, Digit, check_fit
from subgoal.tasks.task import Goal, Task

Conditions = str | Condition | Annotated[tuple[Condition, ...], Meta(min_length=1)]
"""The name of a fact, a condition, or several that must all hold."""

_ROLES = ("reached", "available", "failed")
_OPTIONS = ("name", "once", "timeout", "over")


class GoalEntry(Record, frozen=True, omit_defaults=True):
    """One `[[goal]]` table. Its keys mean what those of `Goal` do."""

    name: str
    reached: Conditions
    available: Conditions | None = None
    failed: Conditions | None = None
    once: bool = False
    timeout: Annotated[int, Meta(ge=1)] | None = None
    over: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    """For the reader alone."""


GoalSource = str | Path | Sequence[GoalEntry]
"""A goals file, or the `goals` of a discovery."""


def read_goals(source: GoalSource) -> Sequence[GoalEntry]:
    if isinstance(source, str | Path):
        entries = _parse(Path(source).expanduser())
    elif isinstance(source, list | tuple) and all(isinstance(goal, GoalEntry) for goal in source):
        entries = list(source)
    else:
        raise UsageError(
            "`goals` takes a goals file, or the `goals` of a discovery. "
            "Goals written in Python belong in Task(goals=...)."
        )
    if not entries:
        holder = source if isinstance(source, str | Path) else "The list"
        raise UsageError(f"{holder} has no goals. Add a [[goal]] table, or train without it.")
    return entries


def with_goals(task: Task, source: GoalSource | None) -> Task:
    """The task with these goals, if any are given, in place of its own."""
    if source is None:
        return task
    entries = read_goals(source)
    with task.make_env() as env:
        observation, info = env.reset(seed=0)
    goals = []
    for entry in entries:
        tests: dict[str, Any] = {}
        for role, conditions in _tests(entry).items():
            try:
                for condition in conditions:
                    check_fit(condition, observation, info)
            except UsageError as error:
                raise UsageError(
                    f"`{role}` of goal {entry.name!r} does not fit {task.name}: {error}"
                ) from None
            tests[role] = AllOf(conditions)
        goals.append(Goal(**_options(entry), **tests))
    return dataclasses.replace(task, goals=goals)


def goal_entries(task: Task) -> tuple[GoalEntry, ...]:
    """The task's goals as data, if they all came from a file, and otherwise nothing."""
    entries = []
    for goal in task.goals:
        tests = {role: test for role in _ROLES if (test := getattr(goal, role)) is not None}
        in_python = goal.reward or goal.controller or goal.achieved
        if in_python or not all(type(t) is AllOf for t in tests.values()):
            return ()
        conditions = {role: test.conditions for role, test in tests.items()}
        entries.append(GoalEntry(**_options(goal), **conditions))
    return tuple(entries)


def format_goals(entries: Sequence[GoalEntry], remarks: Sequence[str]) -> str:
    """The file's text. tomli-w is not used, since it would give each list entry a line."""
    lines = [f"# {''.join(filter(str.isprintable, remark))}" for remark in remarks]
    for entry in entries:
        table = msgspec.to_builtins(entry)
        evidence = [f"    {_inline(sentence)}," for sentence in table.pop("evidence", ())]
        lines += ["", "[[goal]]", *(f"{key} = {_inline(value)}" for key, value in table.items())]
        lines += ["evidence = [", *evidence, "]"] if evidence else []
    return "\n".join(lines) + "\n"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(inner)}' for key, inner in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    # A JSON scalar is TOML too, but for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _options(goal: Goal | GoalEntry) -> dict[str, Any]:
    return {key: getattr(goal, key) for key in _OPTIONS}


def _tests(entry: GoalEntry) -> dict[str, tuple[Condition, ...]]:
    tests = {}
    for role in _ROLES:
        if (given := getattr(entry, role)) is not None:
            given = Condition(fact=given) if isinstance(given, str) else given
            tests[role] = given if isinstance(given, tuple) else (given,)
    return tests


def _parse(path: Path) -> list[GoalEntry]:
    document = read_toml(path)
    tables = document.pop("goal", [])
    if document:
        raise UsageError(f"{path}: {unknown('key', next(iter(document)), ['goal'])}")
    if not isinstance(tables, list):
        raise UsageError(f"{path}: Start each goal with [[goal]], in double brackets.")
    entries = []
    for number, table in enumerate(tables, 1):
        try:
            entries.append(msgspec.convert(table, GoalEntry))
        except msgspec.ValidationError as error:
            raise UsageError(f"{path}, goal {number}: {_reword(str(error))}") from None
    return entries


def _reword(message: str) -> str:
    """msgspec's message in TOML's terms, or with the nearest key."""
    problem, _, place = message.partition(" - at `$.")
    if key := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
        record = Digit if place.endswith("digit`") else Condition if place else GoalEntry
        return str(unknown("key", key[1], record.__struct_fields__))
    problem = problem.replace("Object missing required field", "Add the key")
    problem = problem.replace(" | null", "").replace("object", "table")
    return f"In `{place}: {problem}." if place else f"{problem}."
