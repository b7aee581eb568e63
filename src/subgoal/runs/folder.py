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
from subgoal.runs import migration
from subgoal.runs.files import remove_partial_files, write_bytes, writing
from subgoal.settings.parsing import flatten, read_text, read_toml
from subgoal.tasks.fingerprint import Fingerprint
from subgoal.tasks.goal_file import GoalEntry
from subgoal.tasks.observations import is_usual_grid
from subgoal.tasks.spec import ActionSpec, TaskSpec

FORMAT = 2
MANIFEST, SETTINGS, SUMMARY, CURVE = "run.json", "settings.toml", "summary.json", "curve.png"
_LOCK = ".lock"
_PACKAGES = ("jax", "equinox", "optax", "gymnasium", "numpy")


class Origin(msgspec.Struct):
    """What a run took from the one that it started from."""

    run: str
    kept: dict[int, list[str]]
    """For each level with a network, which of its encoder, memory and heads."""
    added: list[str]
    """The goals that only this run has."""
    removed: list[str]

    def is_from(self, path: Path) -> bool:
        """It goes by the folder's name alone, so that both runs can be moved."""
        return Path(self.run).resolve().name == path.resolve().name

    def __str__(self) -> str:
        lines = [f"Starting from {self.run}."]
        for level, modules in self.kept.items():
            name = "Controller" if level == 1 else f"Level {level}"
            rest = "" if "heads" in modules else "; the rest starts anew"
            lines.append(
                f"{name}: kept {', '.join(modules)}{rest}." if modules else f"{name}: starts anew."
            )
        lines += [f"New goals: {', '.join(self.added)}."] * bool(self.added)
        lines += [f"Goals removed: {', '.join(self.removed)}."] * bool(self.removed)
        return "\n  ".join([*lines, "Replay, optimisers and counts start empty."])


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    task: str
    source: str | None
    """A built-in name or a plain Gymnasium id, if that is all there is to the task."""
    env_id: str | None
    agent: str
    seeds: list[int]
    spec: TaskSpec = msgspec.field(name="outline")
    versions: dict[str, str]
    goals: tuple[GoalEntry, ...] = ()
    """Those of a goals file, which take the place of the task's own."""
    settings: dict[str, Any]
    """Those that decide what is learned, by dotted key. `settings.toml` repeats them for people."""
    fingerprint: Fingerprint = {}
    parameters: int | None = None
    """How many weights one seed has."""
    origin: Origin | None = None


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
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """The lock belongs to the process, so a killed run leaves none behind."""
    lock = filelock.FileLock(folder / _LOCK)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"{refusal} in {folder}. Wait for it.") from None
    try:
        with writing(folder):
            remove_partial_files(folder)
        yield
    finally:
        lock.release()


def sole_writer(folder: Path) -> contextlib.AbstractContextManager[None]:
    if is_run(folder):
        read_manifest(folder)
    elif not is_blank(folder):
        raise UsageError(f"{folder} exists and is not a run folder. Choose another with --out.")
    return locked(folder, "Another process is training")


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def is_blank(folder: Path) -> bool:
    """Hidden files may be there, but for another program's lock, which ours would empty."""
    if not folder.is_dir():
        return not folder.exists()
    return all(
        path.name.startswith(".") and not (path.name == _LOCK and path.stat().st_size)
        for path in folder.iterdir()
    )


def write_description(folder: Path, manifest: Manifest, settings: Mapping[str, Any]) -> None:
    write_json(folder / MANIFEST, manifest)
    # The user may have added comments.
    if not (folder / SETTINGS).exists() or read_toml(folder / SETTINGS) != settings:
        write_bytes(folder / SETTINGS, tomli_w.dumps(settings).encode())


def write_json(path: Path, record: object) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_json(path: Path, record: Any) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=record)
    except msgspec.MsgspecError as error:
        raise UsageError(f"{path} is damaged, or is not subgoal's: {error}.") from error


def read_description(path: Path, sign: str, newest: int) -> dict[str, Any]:
    """A `run.json` or a `study.json`. Other tools use those names too, but not the key `sign`."""
    stored = read_json(path, dict)
    if sign not in stored or type(stored.get("format")) is not int:
        raise UsageError(f"{path} was not written by subgoal. Choose another folder.")
    if stored["format"] > newest:
        raise UsageError(
            f"{path.parent} has format {stored['format']}, and this version of subgoal reads up to "
            f"format {newest}. Upgrade subgoal."
        )
    return stored


def read_manifest(folder: Path) -> Manifest:
    if not is_run(folder):
        raise UsageError(f"{folder} is not a run folder: it has no {MANIFEST}. Check the path.")
    stored = read_description(folder / MANIFEST, "outline", FORMAT)
    try:
        return msgspec.convert(migration.upgrade_manifest(stored, folder), Manifest, str_keys=True)
    except (msgspec.MsgspecError, KeyError, TypeError) as error:
        raise SubgoalError(f"{folder / MANIFEST} is damaged: {error}.") from error


def learned_from(settings: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, those that decide what is learned."""
    return {key: value for key, value in flatten(settings).items() if not key.startswith("run.")}


def read_settings(folder: Path, manifest: Manifest) -> dict[str, Any]:
    written = migration.read_settings(folder)
    for key, value in learned_from(written).items():
        if value != (trained := manifest.settings.get(key)):
            raise UsageError(
                f"{folder / SETTINGS} has been edited: the run was trained with {key} = "
                f"{trained!r}, and it says {value!r}. Restore that. To try other settings, edit a "
                "copy and give it as --config for a new run."
            )
    return written | manifest.settings


def spec_difference(stored: TaskSpec, given: TaskSpec, spaces_only: bool = False) -> str | None:
    """What stops a network that was built for one task from serving another.

    Only what the task declares counts. The rest came from random play, and the stored one holds.
    """

    def essentials(spec: TaskSpec) -> dict[str, Any]:
        # A grid that declares as many codes as are guessed for one is read the same either way.
        parts = [
            (
                part.path,
                part.shape,
                part.declared and not is_usual_grid(part) and (part.offset, part.scale),
            )
            for part in spec.parts
            if part.kind != "words"
        ]
        spaces = {"observations": parts, "actions": _declared(spec.actions)}
        if spaces_only:
            return spaces
        return spaces | {
            "action masks": spec.action_mask,
            "goals": [goal.name for goal in spec.goals],
            "goal settings": (spec.goals, spec.choice_limit),
        }

    before, now = essentials(stored), essentials(given)
    for name in before:
        if before[name] != now[name]:
            return f"its {name} were {before[name]}, and these are {now[name]}"
    return None


def _declared(actions: ActionSpec) -> tuple[Any, ...]:
    if actions.parts:
        return actions.keys, [*map(_declared, actions.parts)]
    limits = (actions.low, actions.high) if actions.low else (actions.offset, actions.scale)
    return actions.kind, actions.shape, actions.dtype, *limits
