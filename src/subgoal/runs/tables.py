"""The run's CSV files. They only grow, and a checkpoint records how much of each counts."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from subgoal.agents.agent import Agent
from subgoal.agents.tally import columns
from subgoal.errors import SubgoalError
from subgoal.runs.files import writing
from subgoal.training.driver import Chunk

METRICS, EVALUATIONS, TIMING = "metrics.csv", "evaluations.csv", "timing.csv"
_WHOLE = ("seed", "episode", "episodes", "steps", "length")


class Table:
    def __init__(self, path: Path, header: Sequence[str], saved_bytes: int) -> None:
        """Rows past `saved_bytes` came after the checkpoint, and are about to be made again."""
        self.path = path
        self._format = ",".join("%d" if name in _WHOLE else "%.7g" for name in header) + "\n"
        if saved_bytes > (path.stat().st_size if path.exists() else 0):
            raise SubgoalError(f"{path} has lost rows. Restore it, or train into a new folder.")
        with writing(path), path.open("a", encoding="utf-8", newline="") as file:
            file.truncate(saved_bytes)
            if not saved_bytes:
                csv.writer(file, lineterminator="\n").writerow(header)

    def append(self, rows: Iterable[Sequence[float]]) -> None:
        if text := "".join(self._format % tuple(row) for row in rows):
            with writing(self.path), self.path.open("ab") as file:
                file.write(text.encode())

    def secure(self) -> int:
        """Put it on the disk, and return its size."""
        with writing(self.path), self.path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()


class EpisodeTable(Table):
    """One row per training episode, with only the columns that mean something for the agent."""

    def __init__(self, path: Path, agent: Agent, saved_bytes: int) -> None:
        names = columns(agent.outline)
        self._kept = [index for index, name in enumerate(names) if _applies(agent, name)]
        header = ["seed", "episode", "steps", *(names[index] for index in self._kept)]
        super().__init__(path, header, saved_bytes)

    @staticmethod
    def _numbers(chunk: Chunk) -> np.ndarray:
        return np.arange(chunk.episodes - len(chunk.rows), chunk.episodes) + 1

    def add(self, chunks: dict[int, Chunk]) -> None:
        blocks = (
            np.column_stack(
                [np.full(len(c.rows), seed), self._numbers(c), c.ended_at, c.rows[:, self._kept]]
            )
            for seed, c in chunks.items()
        )
        self.append(row for block in blocks for row in block.tolist())


def _applies(agent: Agent, column: str) -> bool:
    count, _, goal = column.partition("/")
    if count in ("length", "return", "reward"):
        return True
    if count == "success":
        return agent.outline.has_success
    own = goal == agent.outline.goal_names[-1]
    if count in ("met", "return_after"):
        return not own
    return agent.goals.hierarchy and (agent.goals.own_goal or not own)


def read_table(
    path: Path, saved_bytes: int, only: Sequence[str] | None = None
) -> dict[str, np.ndarray]:
    """Columns by name, ordered by seed. Names in `only` that the table lacks are left out."""
    with path.open("rb") as file:
        text = io.StringIO(file.read(saved_bytes).decode(), newline="")
    header = next(csv.reader(text))
    wanted = [name for name in header if only is None or name in (*only, "seed")]
    values = np.zeros((0, len(wanted)))
    if lines := text.readlines():
        values = np.loadtxt(lines, delimiter=",", usecols=list(map(header.index, wanted)), ndmin=2)
    values = values[np.argsort(values[:, 0], kind="stable")]
    return {
        name: column.astype(int) if name in _WHOLE else column
        for name, column in zip(wanted, values.T, strict=True)
    }
