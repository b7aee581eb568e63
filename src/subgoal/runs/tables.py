"""The run's CSV files. They only grow, and a checkpoint records how much of each counts."""

import io
import math
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from subgoal.agents.statistics import columns
from subgoal.runs.checkpoint import Metadata
from subgoal.runs.files import write_bytes, writing
from subgoal.runs.folder import Manifest
from subgoal.runs.outputs import not_ours
from subgoal.runs.table_text import WHOLE, Mark, format_header, format_rows, saved_text
from subgoal.tasks.spec import OWN_GOAL
from subgoal.training.driver import Chunk

METRICS, EVALUATIONS, TIMING = "metrics.csv", "evaluations.csv", "timing.csv"
LEARNING = "learning.csv"
_COUNTS = ["seed", "steps", "episodes"]
_ALWAYS = ["updates", "loss"]
_NEXT = ["entropy", "kl", "td_error", "explained_variance", "gradient_norm"]


def headers(manifest: Manifest, metadata: Metadata) -> dict[str, list[str]]:
    """An episode's row has only the columns that mean something for the agent."""
    episode = [name for name in columns(manifest.spec) if _applies(manifest, name)]
    return {
        METRICS: ["seed", "episode", "steps", *episode],
        EVALUATIONS: [*_COUNTS, "return", "success"],
        TIMING: [*_COUNTS, "seconds"],
        LEARNING: [*_COUNTS, "level", *(metadata.learning_columns or _ALWAYS)],
    }


class Tables:
    """For writing. Rows past a mark came after the checkpoint, and will be made again."""

    def __init__(self, folder: Path, manifest: Manifest, metadata: Metadata) -> None:
        self._folder, self._headers = folder, headers(manifest, metadata)
        self._marks: dict[str, Mark] = {}
        self._kept = list(map(columns(manifest.spec).index, self._headers[METRICS][3:]))
        self.learning_columns, marks = metadata.learning_columns, metadata.tables
        if LEARNING not in marks and (path := folder / LEARNING).exists():
            ours = ",".join(self._headers[LEARNING]).encode()
            if not (path.is_file() and path.read_bytes().startswith(ours)):
                raise not_ours(path, "Move it away, or delete it")
        texts = {
            name: saved_text(folder / name, header, marks[name])
            if name in marks
            else format_header(header)
            for name, header in self._headers.items()
        }
        for name, text in texts.items():
            self._write(name, text)

    def _write(self, name: str, text: bytes) -> None:
        write_bytes(self._folder / name, text)
        self._marks[name] = Mark(len(text), zlib.crc32(text))

    def append(self, name: str, rows: Iterable[Sequence[float]]) -> None:
        if text := format_rows(self._headers[name], rows):
            path, mark = self._folder / name, self._marks[name]
            with writing(path), path.open("ab") as file:
                file.write(text)
            self._marks[name] = Mark(mark.size + len(text), zlib.crc32(text, mark.checksum or 0))

    def add_episodes(self, chunks: Mapping[int, Chunk]) -> None:
        def block(seed: int, chunk: Chunk) -> list[list[float]]:
            numbers = np.arange(chunk.episodes - len(chunk.rows), chunk.episodes) + 1
            counts = [np.full(len(numbers), seed), numbers, chunk.ended_at]
            return np.column_stack([*counts, chunk.rows[:, self._kept]]).tolist()

        self.append(METRICS, (row for pair in chunks.items() for row in block(*pair)))

    def add_learning(self, chunks: Mapping[int, Chunk]) -> None:
        """The first chunk settles the columns, before any checkpoint counts on them."""
        if not self.learning_columns:
            levels = next(iter(chunks.values())).learning.values()
            names = [name for level in levels for name in level]
            first = [*_ALWAYS, *(name for name in _NEXT if name in names)]
            self._headers[LEARNING][4:] = self.learning_columns = list(dict.fromkeys(first + names))
            self._write(LEARNING, format_header(self._headers[LEARNING]))
        rows = []
        for seed, chunk in chunks.items():
            for level, metrics in chunk.learning.items():
                values = [metrics.get(name, math.nan) for name in self.learning_columns]
                if metrics["updates"]:
                    rows.append((seed, chunk.steps, chunk.episodes, level, *values))
        self.append(LEARNING, rows)

    def secure(self) -> dict[str, Mark]:
        """Put them on the disk."""
        for path in map(self._folder.joinpath, self._marks):
            with writing(path), path.open("ab") as file:
                os.fsync(file.fileno())
        return dict(self._marks)


def _applies(manifest: Manifest, column: str) -> bool:
    count, _, goal = column.partition("/")
    if count in ("length", "return", "reward"):
        return True
    if count == "success":
        return manifest.spec.has_success
    own = goal == OWN_GOAL
    if count in ("met", "return_after"):
        return not own
    return manifest.settings["goals.hierarchy"] and (manifest.settings["goals.own_goal"] or not own)


def read_table(
    path: Path, header: Sequence[str], mark: Mark | None, only: Sequence[str] | None = None
) -> dict[str, np.ndarray]:
    """Columns by name, ordered by seed. Names in `only` that the table lacks are left out.

    With no `mark`, the run began before there was such a table.
    """
    text = saved_text(path, header, mark)[len(format_header(header)) :] if mark else b""
    wanted = [name for name in header if only is None or name in (*only, "seed")]
    values = np.zeros((0, len(wanted)))
    if text:
        used = list(map(header.index, wanted))
        values = np.loadtxt(io.BytesIO(text), delimiter=",", usecols=used, ndmin=2)
    values = values[np.argsort(values[:, 0], kind="stable")]
    return {
        name: column.astype(int) if name in WHOLE else column
        for name, column in zip(wanted, values.T, strict=True)
    }
