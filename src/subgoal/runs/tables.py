"""The run's CSV files. They only grow, and a checkpoint records how much of each counts."""

import io
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from subgoal.agents.agent import Agent
from subgoal.agents.tally import columns
from subgoal.runs.files import write_bytes, writing
from subgoal.runs.table_text import WHOLE, Mark, format_header, format_rows, saved_text
from subgoal.training.driver import Chunk

METRICS, EVALUATIONS, TIMING = "metrics.csv", "evaluations.csv", "timing.csv"


def headers(agent: Agent) -> dict[str, list[str]]:
    """An episode's row has only the columns that mean something for the agent."""
    episode = [name for name in columns(agent.spec) if _applies(agent, name)]
    counts = ["seed", "steps", "episodes"]
    return {
        METRICS: ["seed", "episode", "steps", *episode],
        EVALUATIONS: [*counts, "return", "success"],
        TIMING: [*counts, "seconds"],
    }


class Tables:
    """For writing. Rows past a mark came after the checkpoint, and will be made again."""

    def __init__(self, folder: Path, agent: Agent, marks: Mapping[str, Mark]) -> None:
        self._folder, self._headers = folder, headers(agent)
        self._kept = list(map(columns(agent.spec).index, self._headers[METRICS][3:]))
        texts = {
            name: saved_text(folder / name, header, marks[name]) if marks else format_header(header)
            for name, header in self._headers.items()
        }
        for name, text in texts.items():
            write_bytes(folder / name, text)
        self._marks = {name: Mark(len(text), zlib.crc32(text)) for name, text in texts.items()}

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

    def secure(self) -> dict[str, Mark]:
        """Put them on the disk."""
        for path in map(self._folder.joinpath, self._marks):
            with writing(path), path.open("ab") as file:
                os.fsync(file.fileno())
        return dict(self._marks)


def _applies(agent: Agent, column: str) -> bool:
    count, _, goal = column.partition("/")
    if count in ("length", "return", "reward"):
        return True
    if count == "success":
        return agent.spec.has_success
    own = goal == agent.spec.goal_names[-1]
    if count in ("met", "return_after"):
        return not own
    return agent.goals.hierarchy and (agent.goals.own_goal or not own)


def read_table(
    path: Path, header: Sequence[str], mark: Mark, only: Sequence[str] | None = None
) -> dict[str, np.ndarray]:
    """Columns by name, ordered by seed. Names in `only` that the table lacks are left out."""
    text = saved_text(path, header, mark)[len(format_header(header)) :]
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
