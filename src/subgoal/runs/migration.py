"""Reads run folders of format 1. All that is known of that format is here.

Opening one changes nothing. Training it on writes today's format, and keeps the old checkpoint
and description beside the new.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from subgoal.errors import UsageError
from subgoal.runs.files import replacing
from subgoal.settings.parsing import flatten, read_text, read_toml

_NEW_TENSORS = ("/carry/tally/rounding", "/worlds/misfits")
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
    settings = flatten(read_toml(folder / "settings.toml"))
    learned = {key: value for key, value in settings.items() if not key.startswith("run.")}
    inherited = {"goals.ease_costs": settings.get("goals.bonus") != 0}
    return stored | {"format": 2, "settings": learned | inherited, "inherited": inherited}


def upgrade_metadata(stored: dict[str, Any]) -> dict[str, Any]:
    if "table_bytes" not in stored:
        return stored
    tables = {
        name: {"size": size, "checksum": None} for name, size in stored["table_bytes"].items()
    }
    return {"tables": tables, "seconds": stored["seconds"]}


def starts_at_zero(tensor: str, checksums: Mapping[str, int]) -> bool:
    return tensor not in checksums and tensor.endswith(_NEW_TENSORS)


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
            (manifest, "run.format-1.json"),
        ):
            with replacing(folder / name) as partial:
                shutil.copyfile(path, partial)


def _is_format_1(description: Path) -> bool:
    try:
        stored = msgspec.json.decode(read_text(description), type=dict)
    except (UsageError, msgspec.MsgspecError):
        return False
    return stored.get("format") == 1 and ("outline" in stored or "cells" in stored)
