"""Finds the task behind a built-in name, a Gymnasium id or `path/to/file.py:name`."""

import contextlib
import dataclasses
import functools
import importlib
import pkgutil
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from subgoal.errors import FAILURES, UsageError, describe, unknown
from subgoal.settings.parsing import build_record
from subgoal.settings.presets import Agent
from subgoal.settings.records import Record
from subgoal.tasks.builtin.catalogue import TASKS
from subgoal.tasks.foreign import advice_for
from subgoal.tasks.task import Task


def find_task(task: str | Path | Task, settings: Mapping[str, Any] | None = None) -> Task:
    """The `Task` behind a name.

    Args:
        task: A `Task`, a built-in name, a Gymnasium id, or `path/to/file.py:name`.
        settings: The `task.*` keys of a built-in one, without that prefix.
    """
    if isinstance(task, str) and task in TASKS:
        return _built_in(task, build_record(TASKS[task].settings, settings or {}, "task"))
    if isinstance(task, Task):
        found = task if task.name else dataclasses.replace(task, name=_default_name(task))
    elif not isinstance(task, str | Path):
        advice = advice_for(task) or "Wrap it: subgoal.Task(env=lambda: MyEnv())."
        raise UsageError(f"{task!r} is not a task. {advice}")
    elif names_a_file(task):
        found = from_file(str(task), Task, "env=..., goals=...")
    else:
        found = _from_gymnasium(str(task))
    if settings:
        raise UsageError(
            f"task.{next(iter(settings))} cannot be set: only built-in tasks have settings."
        )
    return found


@functools.lru_cache(maxsize=32)
def _built_in(name: str, settings: Record) -> Task:
    """The same settings give the same object, so that programs compiled for it are reused."""
    return dataclasses.replace(pkgutil.resolve_name(TASKS[name].builder)(settings), name=name)


def _default_name(task: Task) -> str:
    if isinstance(task.env, str):
        return task.env.rpartition(":")[2]
    return type(task.env).__name__ if task.compiled else "task"


def names_a_file(reference: str | Path) -> bool:
    return str(reference).endswith(".py") or ".py:" in str(reference)


def from_file[Named: (Task, Agent)](reference: str, kind: type[Named], arguments: str) -> Named:
    """The task or the agent in `file.py:name`. With no name, it is called `task` or `agent`."""
    noun = kind.__name__.lower()
    file, _, name = (reference + f":{noun}" * reference.endswith(".py")).rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise UsageError(f"There is no {noun} file {file}. Check the path.")
    # As when Python runs a script, the file may import its neighbours.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path), run_name=f"subgoal_{noun}_{path.stem}")
    except FAILURES as error:
        raise UsageError(
            f"{file} failed to import: {describe(error)}. Mend it until `python {file}` runs."
        ) from error
    found = {key: value for key, value in names.items() if isinstance(value, kind)}
    if not found:
        raise UsageError(
            f"{file} defines no {noun}. Add: {name} = subgoal.{kind.__name__}({arguments})"
        )
    if name not in found:
        raise unknown(f"{noun} in {file}:", name, found)
    default_name = path.stem if name == noun else name
    return dataclasses.replace(found[name], name=found[name].name or default_name)


def _from_gymnasium(reference: str) -> Task:
    module, _, name = reference.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise UsageError(
                f"Cannot import {module!r} for {name}: {describe(error)}. Is it installed?"
            ) from error
    if name not in gym.registry:
        hint = " An id that a package registers is written package:Id-v0." * (
            "-v" in name and not module
        )
        raise UsageError(f"{unknown('task', name, [*TASKS, *gym.registry])}{hint}")
    return Task(env=reference, name=name)
