"""Reads run folders of format 1. All that is known of that format is here.

Opening one changes nothing. Training it on writes today's format, and keeps the old checkpoint
and description beside the new.
"""

import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from subgoal.errors import UsageError
from subgoal.runs.files import replacing
from subgoal.settings.deleted import without_deleted
from subgoal.settings.parsing import flatten, read_text, read_toml
from subgoal.settings.presets import DEFAULT_AGENT, Agent, Changes

if TYPE_CHECKING:
    from subgoal.agents.resolution import AgentSource
    from subgoal.agents.spec import AgentSpec, Level

_OLD_NAMES = {
    r"level-(\d+)/": lambda found: f"learning/{int(found[1]) - 1}/",
    r"buffer-(\d+)/": lambda found: f"experience/rings/{int(found[1]) - 1}/",
    r"/(seed$|progress/)": r"/experience/\1",
    "/params/": "/network/",
    "/opt_state/": "/optimiser/",
    "/step$": "/optimiser/1/count",
    "/cursor$": "/learned",
    "/learner_state/": "/extra/",
    "/popart/": "/scale/",
    "/scale/mean$": "/scale/centre",
    "/weights/": "/",
    "/projection/": "/drive/",
    "/heads/policy/": "/preferences/",
    "/heads/value/": "/values/",
    r"(rings/\d+)/(frames|fields)/": r"\1/rows/\2/",
    "/(frames/|context$)": r"/inputs/\1",
    "/episode_step$": "/age",
}
"""Each turns a part of a tensor's name into what it was."""
_OLD_MANIFEST = "run.format-1.json"
_OUTPUTS = (
    "curve.png",
    "episode.gif",
    "report.html",
    "machine*.svg",
    "machine*.dot",
    "figures/*",
    "tables/*",
)


def upgrade_manifest(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    if stored["format"] != 1:
        return stored
    for part in stored["outline"]["parts"]:
        scaling = part["offset"], part["scale"]
        # Codes in a grid were read as 16 categories, whatever their space allowed.
        guessed = len(part["shape"]) > 1 and scaling == ([0], [16])
        part["declared"] = part["kind"] == "categories" and not guessed
        part["squashed"] = part["kind"] == "numbers" and scaling != ([0], [1])
    settings = read_settings(folder)
    learned = {key: value for key, value in settings.items() if not key.startswith("run.")}
    return stored | {"format": 2, "settings": learned}


def read_settings(folder: Path) -> dict[str, Any]:
    settings = flatten(read_toml(folder / "settings.toml"))
    return without_deleted(settings) if _is_format_1(folder / "run.json") else settings


def as_it_was_meant(
    folder: Path | None, agent: AgentSource, settings: Changes
) -> tuple[AgentSource, Changes]:
    """The request that began a run of format 1 trains it on, whatever has changed since."""
    if not (folder and any(_is_format_1(folder / name) for name in ("run.json", _OLD_MANIFEST))):
        return agent, settings
    if (name := getattr(agent, "name", agent)) == "r-ppo-shaped":
        agent = Agent("r-ppo-goals", name="r-ppo-shaped")
    # Its levels keep their numbers, because today's defaults may differ.
    kept = {
        key: value
        for key, value in read_settings(folder).items()
        if key.startswith(("meta.", "controller.")) and isinstance(value, int | float)
    }
    return "rh-ppo" if name == DEFAULT_AGENT else agent, kept | without_deleted(flatten(settings))


def upgrade_metadata(stored: dict[str, Any]) -> dict[str, Any]:
    if "table_bytes" not in stored:
        return stored
    tables = {
        name: {"size": size, "checksum": None} for name, size in stored["table_bytes"].items()
    }
    return {"tables": tables, "seconds": stored["seconds"]}


def has_old_tensors(names: Iterable[str]) -> bool:
    return any(name.endswith("/experience/seed") for name in names)


class OldTensors:
    """Gives today's tensors by name, from those of format 1. Episodes in flight are not kept.

    Its rows held rewards as they were paid, and not the facts behind them. Each becomes a
    transition that pays the same: toward a named goal as that goal's own `reward`, and toward the
    task as a gain.
    """

    def __init__(self, stored: Callable[[str], Any], agent: AgentSpec) -> None:
        self._stored, self._agent = stored, agent

    def __call__(self, name: str) -> np.ndarray | None:
        for new, old in _OLD_NAMES.items():
            name = re.sub(new, old, name)  # type: ignore[call-overload]
        if not (found := re.fullmatch(r"(\d+/\D+/(\d+)/rows/)(.*)", name)):
            tensor = self._stored(name)
            # RMSprop counted no steps, and at 0 it would start afresh.
            return np.ones((), "int32") if tensor is None and name.endswith("/count") else tensor
        rows, height, field = found.groups()
        level = self._agent.levels[int(height)]
        if self._stored(f"{rows}first") is None:
            return None
        if field.startswith("fields/"):
            tensor = self._packed(rows, field.removeprefix("fields/"), level)
        else:
            tensor = self._field(rows, field, level)
        written = self._stored(rows.replace("/rows/", "/written"))
        capacity = level.sampler.capacity(level.spec)
        return None if tensor is None else _resized(tensor, written, capacity)

    def _packed(self, rows: str, dtype: str, level: Level) -> np.ndarray:
        """As `ReplayBuffer` lays the fields of one type out."""
        names = {
            "bool": ["first", "last", "ended", "reached", "failed", "met", "available", "valid"],
            "int32": ["age", "moves", "goal", "choice"],
            "float32": [
                "inputs/context",
                "memory",
                "gains",
                "costs",
                "arrived",
                "goal_rewards",
                "choice",
                "log_probability",
            ],
        }
        fields = (self._field(rows, name, level) for name in names[dtype])
        kept = [field for field in fields if field is not None and field.dtype == dtype]
        return np.concatenate([field.reshape(*field.shape[:2], -1) for field in kept], axis=-1)

    def _field(self, rows: str, field: str, level: Level) -> Any:
        def old(name: str) -> Any:
            return self._stored(rows + name)

        spec, teaches = level.spec, old("teaches")
        apart = np.zeros((*teaches.shape[:-1], len(spec.goals) if spec.height else 1), "float32")
        rewards = apart[..., None].repeat(len(spec.task.rewards), axis=-1)
        flags = np.zeros((*teaches.shape[:-1], len(spec.task.goal_names)), bool)
        match field.removeprefix("feedback/").split("/"):
            case ["memory", half]:
                return np.split(old("memory"), 2, axis=-1)[int(half)].copy()
            case ["valid"]:
                return teaches.any(axis=-1)
            case ["goal"]:
                return teaches.argmax(axis=-1).astype("int32")
            case ["reached"]:
                # A goal that holds is not taught.
                flags[..., spec.goals] = ~teaches
                return flags
            case ["failed" | "met"]:
                return flags
            case ["goal_rewards"]:
                return old("reward")
            case ["gains"]:
                paid = old("reward")[..., -1]
                rewards[..., level.reward.source] = paid[..., None] * spec.is_own.any()
                return rewards
            case ["costs"]:
                return rewards
            case ["arrived"]:
                return 0 * old("reward")
            case ["ended"]:
                return old("discount") == 0
            case ["moves"]:
                with np.errstate(all="ignore"):
                    moves = np.log(old("discount").max(axis=-1)) / np.log(level.settings.gamma)
                return np.nan_to_num(moves, nan=1, posinf=1, neginf=1).round().astype("int32")
        return old(field)


def _resized(ring: np.ndarray, written: np.ndarray, capacity: int) -> np.ndarray:
    """The actor-critic's ring was shorter."""
    if len(ring) == capacity:
        return ring
    numbers = written - 1 - (written - 1 - np.arange(capacity)[:, None]) % capacity
    return ring[numbers % len(ring), np.arange(len(written))]


def unrecorded_outputs(folder: Path) -> list[Path]:
    """Format 1 kept no record of the pictures and reports that it wrote."""
    described = (folder / name for name in ("run.json", "study.json"))
    if not any(map(_is_format_1, described)):
        return []
    return [path for pattern in _OUTPUTS for path in folder.glob(pattern) if path.is_file()]


def keep_originals(folder: Path, checkpoint: Path) -> None:
    if _is_format_1(manifest := folder / "run.json"):
        for path, name in (
            (checkpoint, "checkpoint.format-1.safetensors"),
            (manifest, _OLD_MANIFEST),
            (folder / "settings.toml", "settings.format-1.toml"),
        ):
            with replacing(folder / name) as partial:
                shutil.copyfile(path, partial)


def _is_format_1(description: Path) -> bool:
    try:
        stored = msgspec.json.decode(read_text(description), type=dict)
    except UsageError, msgspec.MsgspecError:
        return False
    return stored.get("format") == 1 and ("outline" in stored or "cells" in stored)
