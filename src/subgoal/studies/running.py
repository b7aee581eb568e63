"""From a study's design to its folder: check everything, train what is left, report."""

import contextlib
import platform
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
from msgspec.structs import replace

from subgoal.analysis.checking.findings import unread_text
from subgoal.analysis.solving.solver import solve
from subgoal.errors import SubgoalError, import_extra
from subgoal.machine import cores
from subgoal.runs import folder, outputs
from subgoal.runs.plan import whole_number
from subgoal.studies import cluster, local
from subgoal.studies.cells import Cell, expand
from subgoal.studies.checking import Resolver, task_settings
from subgoal.studies.departures import find_departures
from subgoal.studies.design import Design, Layer, named_layers
from subgoal.studies.findings import (
    STUDY,
    Failure,
    Study,
    StudyRecord,
    is_study,
    read_record,
    sole_study,
)
from subgoal.studies.jobs import Job, jobs_left
from subgoal.studies.questions import check_questions
from subgoal.studies.write_up.conclusion import count
from subgoal.studies.write_up.machines import best_machines
from subgoal.studies.write_up.report import write_report

_MAX_WORKERS = 1024


@dataclass(frozen=True)
class Where:
    """Where jobs run, and where their results go."""

    out: str | Path | None = None
    workers: int | None = None
    ray: str | bool = False
    progress: bool = True


def prepare(design: Design, resolver: Resolver, scale: str, overrides: Layer) -> StudyRecord:
    """Checks the whole study, and writes nothing."""

    def cells_at(scale: str, overrides: Layer) -> list[Cell]:
        cells = expand(design, named_layers(design, scale), overrides)
        for cell in cells:
            resolver.complete(cell, design)
        return cells

    cells = cells_at(scale, overrides)
    check_questions(design, cells, resolver)
    specs = {cell.task: resolver.spec(cell) for cell in cells}
    unread = [f"On {task}: {each.message}" for task in specs for each in unread_text(specs[task])]
    record = StudyRecord(design=replace(design, notes=[*design.notes, *unread]), cells=cells)
    if design.full is not None:
        record.departures = find_departures(cells, cells_at("full", Layer()))
    return record


def run_study(record: StudyRecord, resolver: Resolver, where: Where) -> Study:
    if where.workers is not None:
        whole_number("workers", where.workers, 0, _MAX_WORKERS)
    if where.ray:
        import_extra("ray", "ray")
    named = where.out and Path(where.out).expanduser()
    path = named or folder.unused_folder(Path("runs"), record.design.title)
    with sole_study(path):
        if is_study(path):
            _carry_over(record, read_record(path))
            outputs.save_outputs(path, {})
        if jobs_left(record.cells, path, resolver, cores=1):
            _train(record, resolver, path, where)
        if record.design.exact:
            _solve(record.cells, resolver)
        study = Study(path, record)
        record.machines = record.machines or best_machines(study, resolver)
        folder.write_json(path / STUDY, record)
        write_report(study)
    return study


def _train(record: StudyRecord, resolver: Resolver, path: Path, where: Where) -> None:
    began = time.monotonic()
    with _machines(where, path) as (hardware, capacity, run):
        record.hardware, record.machines = hardware, []
        for cell in record.cells:
            if cell.resolved["run.allow_changed_task"]:
                cell.exact = {}
        folder.write_json(path / STUDY, record)
        jobs = jobs_left(record.cells, path.resolve(), resolver, capacity)
        if where.progress:
            runs = count(sum(len(job.seeds) for job in jobs), "run")
            print(f"Training {runs} in {path}.", file=sys.stderr)
        try:
            with contextlib.closing(run(jobs)) as ended:
                for number, (job, error) in enumerate(ended, 1):
                    if error:
                        record.failures.append(Failure(job.cell.label(), list(job.seeds), error))
                    if where.progress:
                        _announce(job, error, f"{number}/{len(jobs)}", time.monotonic() - began)
        except KeyboardInterrupt:
            print(f"Stopped. To resume the study, give it again with --out {path}", file=sys.stderr)
            raise
        finally:
            record.seconds += time.monotonic() - began
            folder.write_json(path / STUDY, record)


@contextlib.contextmanager
def _machines(where: Where, path: Path) -> Iterator[tuple[str, int, Any]]:
    """Their description, how many jobs they can run at once, and what runs jobs on them."""
    if where.ray:
        with cluster.connected(where.ray, path.resolve()) as machines:
            yield machines.hardware, machines.capacity, machines.run
        return
    hardware = f"{cores()} cores, {platform.machine()} {platform.system()}"
    if jax.default_backend() != "cpu":
        # This process holds the accelerators, and spreads a cell's seeds over them.
        hardware += f", {jax.local_device_count()} × {jax.local_devices()[0].device_kind}"
        yield hardware, 1, partial(local.run_locally, count=0)
    else:
        capacity = cores() if where.workers is None else max(1, where.workers)
        yield hardware, capacity, partial(local.run_locally, count=where.workers)


def _announce(job: Job, error: str | None, place: str, seconds: float) -> None:
    first, last = job.seeds[0], job.seeds[-1]
    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    ending = f"failed: {error}" if error else "done"
    print(f"[{place}, {seconds:,.0f} s] {job.cell.label()}, {seeds}: {ending}", file=sys.stderr)


def _carry_over(record: StudyRecord, earlier: StudyRecord) -> None:
    """From the last time that the study was started in this folder."""
    record.seconds, record.hardware = earlier.seconds, earlier.hardware
    # A folder is named after resolved settings, and a new release may have more of those.
    begun = {cell.identity: cell for cell in earlier.cells}
    for cell in record.cells:
        if same := begun.get(cell.identity):
            cell.folder, cell.exact = same.folder, same.exact if record.design.exact else {}
            cell.resolved |= folder.learned_from(same.resolved)
    if [cell.folder for cell in earlier.cells] == [cell.folder for cell in record.cells]:
        record.machines = earlier.machines


def _solve(cells: Sequence[Cell], resolver: Resolver) -> None:
    """A task that the solver cannot take gets no lines."""
    solved: dict[int, dict[str, float]] = {}
    for cell in (cell for cell in cells if not cell.exact):
        plan = resolver.plan_for(cell.task, cell.settings)
        if id(plan) not in solved:
            solved[id(plan)] = {}
            with contextlib.suppress(SubgoalError):
                found = solve(resolver.sources[cell.task], task_settings(cell.settings))
                values = {
                    "optimal": found.optimal,
                    "best deterministic memoryless": found.memoryless,
                }
                known = {name: value for name, value in values.items() if value is not None}
                solved[id(plan)] = known | {"random": found.random}
        cell.exact = solved[id(plan)]
