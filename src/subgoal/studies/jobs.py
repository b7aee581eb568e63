"""The work that a study has left. A job trains some seeds of one cell into one run folder."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from subgoal.agents.resolution import AgentSource
from subgoal.errors import FAILURES, SubgoalError, UsageError, describe
from subgoal.runs import checkpoint, folder
from subgoal.runs.files import write_bytes
from subgoal.runs.migration import as_it_was_meant
from subgoal.runs.plan import changed_task, make_plan, task_edit
from subgoal.runs.train import carry_out
from subgoal.studies.cells import Cell
from subgoal.studies.checking import Resolver, Source
from subgoal.studies.digest import DIGEST, Digest, Request, make_digest, read_digest

ATTEMPTS = 3
"""For a job whose process dies. Each attempt resumes from the last checkpoint."""
CRASHED = f"Its process died {ATTEMPTS} times. It may be out of memory, or the environment crashes."
_THREADED = 16
"""This many compiled seeds spread over cores within one process, and compile only once."""


@dataclass(frozen=True)
class Job:
    cell: Cell
    source: Source
    agent: AgentSource
    seeds: range
    path: Path
    compiled: bool

    @property
    def cores(self) -> int:
        """How many it can keep busy. Environments written in Python share one interpreter."""
        return len(self.seeds) if self.compiled else 1


Ended = Iterator[tuple[Job, str | None]]
"""Jobs as they end, each with the reason if it failed."""


def work(job: Job) -> str | None:
    """Trains, resumes or extends the job's run. Returns the reason if it fails."""
    cell = job.cell
    try:
        agent, settings = as_it_was_meant(job.path, job.agent, cell.settings)
        plan = make_plan(
            job.source,
            agent,
            seed=job.seeds.start,
            seeds=len(job.seeds),
            settings=settings,
            **{cell.unit: cell.budget},
        )
        digest = make_digest(carry_out(plan, job.path), request_for(cell))
        write_bytes(job.path / DIGEST, msgspec.json.encode(digest))
    except FAILURES as error:
        return str(error) if isinstance(error, SubgoalError) else describe(error)
    return None


def request_for(cell: Cell) -> Request:
    evaluations = {key: cell.resolved[key] for key in cell.resolved if key.startswith("run.eval")}
    return Request(cell.unit, cell.budget, cell.metrics, evaluations)


def run_folders(cell: Cell, out: Path) -> dict[Path, range]:
    """Those that hold any of the cell's seeds, finished or not."""
    found = {}
    for path in sorted((out / cell.folder).glob("seeds-*")):
        if (numbers := re.fullmatch(r"seeds-(\d+)-(\d+)", path.name)) and folder.is_run(path):
            seeds = range(int(numbers[1]), int(numbers[2]) + 1)
            if seeds.start < cell.seed_range.stop and cell.seed_range.start < seeds.stop:
                found[path] = seeds
    return found


def finished_runs(cell: Cell, out: Path) -> dict[Path, Digest]:
    digests = {path: read_digest(path) for path in run_folders(cell, out)}
    request = request_for(cell)
    return {path: found for path, found in digests.items() if found and found.request == request}


def jobs_left(cells: Sequence[Cell], out: Path, resolver: Resolver, cores: int) -> list[Job]:
    """Seeds stay together, unless there are too few cells to keep `cores` busy that way."""
    jobs = []
    folders = [run_folders(cell, out) for cell in cells]
    new_cells = sum(not begun for begun in folders)
    pieces = math.ceil(cores / max(1, new_cells))
    for cell, begun in zip(cells, folders, strict=True):
        compiled = resolver.spec(cell).compiled
        left = {path: begun[path] for path in begun if not _is_finished(path, cell, resolver)}
        size = math.ceil(cell.seeds / pieces)
        for seeds in _blocks(
            cell, list(begun.values()), max(size, _THREADED) if compiled else size
        ):
            left[out / cell.folder / f"seeds-{seeds[0]}-{seeds[-1]}"] = seeds
        sources = resolver.sources[cell.task], resolver.agents.get(cell.agent, cell.agent)
        jobs += [Job(cell, *sources, seeds, path, compiled) for path, seeds in left.items()]
    return jobs


def _is_finished(path: Path, cell: Cell, resolver: Resolver) -> bool:
    stored, wanted = folder.read_manifest(path), resolver.plan(cell).manifest
    if difference := folder.spec_difference(stored.spec, wanted.spec):
        raise UsageError(
            f"{cell.task} has changed since {path} was trained: {difference}. "
            "Restore the task, or choose another folder with --out."
        )
    # A run that failed before its first checkpoint has learned nothing of the old task.
    if (edit := task_edit(stored, wanted)) and checkpoint.find(path):
        if not cell.resolved["run.allow_changed_task"]:
            raise changed_task(path, edit, resolver.plan(cell))
        (path / DIGEST).unlink(missing_ok=True)
    if (digest := read_digest(path)) is None:
        return False
    before = digest.request
    if before.unit != cell.unit or before.budget > cell.budget:
        raise UsageError(
            f"{path} was trained for {before.budget:,} {before.unit}, and a run can only be "
            f"extended. Give at least that many {before.unit}, or choose another folder with --out."
        )
    return before == request_for(cell)


def _blocks(cell: Cell, taken: Sequence[range], size: int) -> Iterator[range]:
    """The seeds that have no run folder yet, in stretches of at most `size`."""
    held = set(itertools.chain(*taken))
    for is_held, group in itertools.groupby(cell.seed_range, held.__contains__):
        seeds = list(group)
        stretch = range(0) if is_held else range(seeds[0], seeds[-1] + 1)
        yield from (stretch[start : start + size] for start in range(0, len(stretch), size))
