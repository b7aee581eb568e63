"""`study` and `reproduce`: from a study file to a folder of runs and a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from subgoal.agents.resolution import find_agent
from subgoal.errors import UsageError, unknown
from subgoal.runs.plan import whole_number
from subgoal.settings.parsing import flatten, read_toml
from subgoal.settings.presets import Agent
from subgoal.studies.checking import Resolver, file_of
from subgoal.studies.design import Layer, experiments, read_design, refuse_unusable
from subgoal.studies.findings import Study
from subgoal.studies.running import Where, prepare, run_study
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task

_LIMITS = {"seeds": 10_000, "steps": 2_000_000_000, "episodes": 2_000_000_000}


def study(
    design: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    scale: str = "default",
    seeds: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    ray: str | bool = False,
    progress: bool = True,
) -> Study:
    """Train tasks × agents × settings × seeds, and write a report.

    A run that fails does not stop the others; it is listed in the result's `failures`.

    Args:
        design: A study file, or a dict of its keys, whose `tasks` and `agents` may be objects.
        out: The study's folder. If it already holds runs, only what is missing is trained.
            By default, a new folder under `runs/`.
        scale: "full" also applies the design's `full` table.
        seeds: How many for each cell. This and the next three override the design.
        steps: The budget per seed, in moves.
        episodes: The budget per seed, in episodes.
        settings: Changes to every cell, by dotted key.
        workers: Processes that train; by default enough to fill the cores. 0 trains in this one.
        ray: The address of a Ray cluster to train on, or True to start one on this machine.
        progress: Print a line on standard error as runs end.

    Example:
        >>> design = {"tasks": ["corridor"], "vary": {"meta.learning_rate": [0.001, 0.003]}}
        >>> len(subgoal.study(design, seeds=2, episodes=100, workers=0).cells)
        2
    """
    overrides = make_overrides(seeds, steps, episodes, settings)
    if not isinstance(design, str | Path | Mapping):
        raise UsageError(f"{design!r} is not a study. Give a study file, or a dict of its keys.")
    file = Path(design).expanduser() if isinstance(design, str | Path) else None
    table = {"title": file.stem} | read_toml(file) if file else _plain(design)
    try:
        named = {
            key: name_entries(table[key], file.parent if file else Path())
            for key in ("tasks", "agents")
            if key in table
        }
        checked = read_design(table | {key: names for key, (names, _) in named.items()})
        resolver = Resolver(*(sources for _, sources in named.values()))
        record = prepare(checked, resolver, scale, overrides)
    except UsageError as error:
        raise UsageError(f"{file}: {error}" if file else str(error)) from error
    return run_study(record, resolver, Where(out, workers, ray, progress))


def reproduce(name: str, out: str | Path | None = None, **options: Any) -> Study:
    """Run a published experiment, and judge its claims.

    Args:
        name: One of those that `subgoal list` shows.
        out: The study's folder. By default, a new folder under `runs/`.
        options: The keywords of `study`.
    """
    if name not in (known := experiments()):
        raise unknown("experiment", name, known)
    return study(known[name], out, **options)


def make_overrides(
    seeds: int | None, steps: int | None, episodes: int | None, settings: Mapping[str, Any] | None
) -> Layer:
    given = {"seeds": seeds, "steps": steps, "episodes": episodes}
    counts: dict[str, Any] = {
        name: whole_number(name, count, 1, _LIMITS[name])
        for name, count in given.items()
        if count is not None
    }
    refuse_unusable(flatten(settings or {}))
    return Layer(**counts, settings=_plain(flatten(settings or {})))


def name_entries(entries: Any, beside: Path) -> tuple[Any, dict[str, Any]]:
    """The names of tasks or agents, and what each stands for. A file's path starts from `beside`.

    Anything else is left as it is, for the design's check to refuse.
    """
    if isinstance(entries, str) or not isinstance(entries, Sequence):
        return entries, {}
    names, sources = [], {}
    for entry in entries:
        source = name = entry
        if isinstance(entry, Task | Agent):
            source = find_task(entry) if isinstance(entry, Task) else find_agent(entry)
            name = source.name
        elif file := file_of(name):
            source = f"{(beside / Path(file).expanduser()).resolve()}{name.removeprefix(file)}"
        names.append(name)
        if isinstance(name, str):
            sources[name] = source
    return names, sources


def _plain(value: Any) -> Any:
    """As a TOML file would give it, so that `vary` may be a range or a NumPy array."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value
