"""What a run folder says about itself. It is data only."""

import contextlib
import importlib.metadata
import itertools
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import msgspec
import tomli_w

from subgoal import __version__
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs.files import write_bytes, writing
from subgoal.settings.outline import Outline
from subgoal.settings.parsing import flatten, read_toml
from subgoal.tasks.goal_file import GoalEntry

FORMAT = 1
MANIFEST, SETTINGS, SUMMARY, CURVE = "run.json", "settings.toml", "summary.json", "curve.png"
_LOCK = ".lock"
_PACKAGES = ("jax", "equinox", "optax", "gymnasium", "numpy")


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    task: str
    source: str | None
    """A built-in name or a plain Gymnasium id, if that is all there is to the task."""
    env_id: str | None
    agent: str
    seeds: list[int]
    outline: Outline
    versions: dict[str, str]
    goals: tuple[GoalEntry, ...] = ()
    """Those of a goals file, which take the place of the task's own."""


def versions() -> dict[str, str]:
    installed = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"subgoal": __version__, "python": platform.python_version(), **installed}


def unused_folder(parent: Path, stem: str) -> Path:
    """Creates `stem`, or else `stem-2`, `stem-3` and so on."""
    stem = re.sub(r"[^\w.-]+", "-", stem).strip(".-")[:100]
    for number in itertools.count(1):
        folder = parent / (stem if number == 1 else f"{stem}-{number}")
        with writing(folder):
            parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The lock belongs to the process, so a killed run leaves none behind."""
    if folder.is_file() or not (is_run(folder) or _is_blank(folder)):
        raise UsageError(f"{folder} exists and is not a run folder. Choose another with --out.")
    lock = filelock.FileLock(folder / _LOCK)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {folder}. Wait for it.") from None
    try:
        yield
    finally:
        lock.release()


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def _is_blank(folder: Path) -> bool:
    return not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir())


def write_description(folder: Path, manifest: Manifest, settings: Mapping[str, Any]) -> None:
    write_json(folder / MANIFEST, manifest)
    write_bytes(folder / SETTINGS, tomli_w.dumps(settings).encode())


def write_json(path: Path, record: object) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    if not is_run(folder):
        raise UsageError(f"{folder} is not a run folder: it has no {MANIFEST}. Check the path.")
    try:
        stored = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict)
        if stored.get("format") != FORMAT:
            raise UsageError(
                f"{folder} has format {stored.get('format')}, and this version of subgoal reads "
                f"format {FORMAT}. Upgrade subgoal."
            )
        return msgspec.convert(stored, Manifest)
    except msgspec.MsgspecError as error:
        raise SubgoalError(f"{folder / MANIFEST} is damaged: {error}.") from error


def read_settings(folder: Path) -> dict[str, Any]:
    return flatten(read_toml(folder / SETTINGS))


def outline_difference(stored: Outline, given: Outline, goals: bool = True) -> str | None:
    """What stops a network that was built for one task from serving another."""

    def essentials(outline: Outline) -> dict[str, Any]:
        # How numbers are scaled comes from random play, and the stored scaling is kept.
        parts = [
            (part.path, part.shape, part.kind == "categories" and (part.offset, part.scale))
            for part in outline.parts
        ]
        return {
            "observations": parts,
            "actions": msgspec.to_builtins(outline.actions),
            "action masks": outline.action_mask,
            "goals": [goal.name for goal in outline.goals],
            "goal settings": goals and (outline.goals, outline.choice_limit),
        }

    before, now = essentials(stored), essentials(given)
    for name in before:
        if before[name] != now[name]:
            return f"its {name} were {before[name]}, and these are {now[name]}"
    return None
