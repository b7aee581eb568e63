"""A study's folder: what was asked, and what its finished runs say."""

import contextlib
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from subgoal.errors import UsageError
from subgoal.runs import folder
from subgoal.runs.document import Picture
from subgoal.studies.answer import answer
from subgoal.studies.cells import Cell
from subgoal.studies.claims import Judgement, judge_claim
from subgoal.studies.departures import Departure
from subgoal.studies.design import Design
from subgoal.studies.jobs import finished_runs
from subgoal.studies.ranking import Standing, rank
from subgoal.studies.scores import CellResult

FORMAT = 2
STUDY, REPORT = "study.json", "report.html"


class Failure(msgspec.Struct):
    cell: str
    seeds: list[int]
    error: str


class StudyRecord(msgspec.Struct, kw_only=True):
    """What `study.json` holds. Like a run folder, it is data only."""

    format: int = FORMAT
    design: Design
    cells: list[Cell]
    departures: list[Departure] | None = None
    """None for a study with no published setting."""
    failures: list[Failure] = []
    machines: list[Picture] = []
    """Kept here because finding them takes seconds, and the task's code."""
    hardware: str = ""
    seconds: float = 0.0
    """Spent on training, over all the times that it was started."""


class Study:
    """Attributes: `path`, `design`, `cells`, `standings`, `claims`, `failures` and `report`."""

    def __init__(
        self, path: Path, record: StudyRecord, cells: list[CellResult] | None = None
    ) -> None:
        self.path, self.record, self.report = path, record, path / REPORT
        self.design, self.failures = record.design, record.failures
        self.cells = cells or [CellResult(cell, finished_runs(cell, path)) for cell in record.cells]

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def _repr_html_(self) -> str:
        from subgoal.studies.write_up.report import show_study  # That imports this module.

        return show_study(self)

    @cached_property
    def standings(self) -> dict[str, list[Standing]]:
        """For each problem, its cells from the best down."""
        return rank(self.cells, self.design.metric, self.design.measure)

    @cached_property
    def claims(self) -> list[Judgement]:
        """The verdict on each of the design's claims."""
        return [judge_claim(claim, self.design, self.cells) for claim in self.design.claims]

    @property
    def answer(self) -> str | None:
        """One sentence on whether the things that the claims are `about` helped."""
        return answer(self.claims)

    def to_dict(self) -> dict[str, Any]:
        """As plain data, which `--json` prints."""
        standings = {s.result.cell.folder: s for ranked in self.standings.values() for s in ranked}
        cells = [
            result.to_dict() | {"statistics": standings[result.cell.folder].to_dict()}
            for result in self.cells
        ]
        summary = {
            "title": self.design.title,
            "answer": self.answer,
            "metric": self.design.metric,
            "measure": self.design.measure,
            "cells": cells,
            "claims": list(map(_claim_as_dict, self.claims)),
            "notes": self.design.notes,
            "departures": self.record.departures,
            "failures": self.failures,
            "report": str(self.report),
        }
        # By way of JSON, in which NaN and infinity are null.
        return msgspec.json.decode(msgspec.json.encode(summary))


def _claim_as_dict(judgement: Judgement) -> dict[str, Any]:
    comparisons = [
        {
            "of": each.cell.place,
            "than": each.other.place if isinstance(each.other, Cell) else each.other,
            "difference": each.difference._asdict(),
            "chance": each.chance and each.chance._asdict(),
            "verdict": each.verdict,
        }
        for each in judgement.comparisons
    ]
    return judgement._asdict() | {"claim": judgement.claim.claim, "comparisons": comparisons}


def is_study(path: Path) -> bool:
    return (path / STUDY).is_file()


def read_record(path: Path) -> StudyRecord:
    """Format 2 only added keys."""
    try:
        return msgspec.convert(folder.read_description(path / STUDY, "cells", FORMAT), StudyRecord)
    except (UsageError, msgspec.MsgspecError) as error:
        mend = f" If {STUDY} is damaged, delete it and run the study again: its runs are kept."
        raise UsageError(f"{error}{mend * _holds_runs(path)}") from error


def _holds_runs(path: Path) -> bool:
    return any(path.glob(f"runs/*/seeds-*/{folder.MANIFEST}"))


def load_study(path: str | Path) -> Study:
    """Open a study's folder, finished or not.

    Args:
        path: The folder.
    """
    path = Path(path).expanduser()
    if not is_study(path):
        raise UsageError(f"{path} is not a study's folder: it has no {STUDY}. Check the path.")
    return Study(path, read_record(path))


def sole_study(path: Path) -> contextlib.AbstractContextManager[None]:
    if is_study(path):
        read_record(path)
    elif not (folder.is_blank(path) or _holds_runs(path)):
        raise UsageError(f"{path} exists and is not a study's folder. Choose another with --out.")
    return folder.locked(path, "Another study is running")
