"""`report`: one page for a study or a run, with the conclusion first."""

from collections.abc import Sequence
from pathlib import Path

from subgoal.agents.resolution import AgentSource
from subgoal.errors import SubgoalError, UsageError
from subgoal.runs import folder
from subgoal.runs.document import Document, Part, in_a_notebook, write_document
from subgoal.runs.run import Run, reopened
from subgoal.studies.cells import Cell
from subgoal.studies.checking import recorded_metrics
from subgoal.studies.design import Design
from subgoal.studies.digest import Request, make_digest
from subgoal.studies.findings import STUDY, Study, StudyRecord, is_study, load_study
from subgoal.studies.scores import CellResult
from subgoal.studies.write_up import tables
from subgoal.studies.write_up.conclusion import conclude
from subgoal.studies.write_up.figures import figures
from subgoal.studies.write_up.learning import learning_figures, learning_table
from subgoal.studies.write_up.machines import machine_of
from subgoal.tasks.task import Task


def report(
    path: Run | Study | str | Path,
    task: str | Path | Task | None = None,
    agent: AgentSource | None = None,
) -> Path:
    """Write `report.html`, `figures/` and `tables/` in a run's or a study's folder.

    Args:
        path: A run, a study, or the folder of either.
        task: A run's task again, if it is your own. Only the memory machine needs it.
        agent: Likewise a run's agent, if it has components of your own.

    Returns:
        The page's path.
    """
    where = path.path if isinstance(path, Run | Study) else Path(path).expanduser()
    if is_study(where):
        if task is not None or agent is not None:
            raise UsageError(f"{where} holds a study, which needs no task or agent. Leave it out.")
        return write_report(load_study(where))
    if not folder.is_run(where):
        raise UsageError(
            f"{where} holds neither a run nor a study: it has no {folder.MANIFEST} and no {STUDY}. "
            "Check the path."
        )
    run = reopened(path if isinstance(path, Run) else where, task, agent)
    return write_report(_as_study(run), _memory_of(run))


def write_report(study: Study, memory: Sequence[Part] = ()) -> Path:
    record = study.record
    trained = f"Training took {record.seconds:,.0f} s" + (
        record.hardware and f" on {record.hardware}"
    )
    sections: dict[str, Sequence[Part]] = {
        "Claims": [tables.claims_table(study), tables.comparisons_table(study)],
        "Failed runs": [tables.failures_table(study)],
        "Notes": study.design.notes,
        "Curves": figures(study),
        "Results": [
            tables.results_table(study),
            tables.effects_table(study),
            tables.seeds_table(study),
        ],
        "Speed of learning": [tables.speed_table(study)],
        "Goals": [tables.goals_table(study)],
        "Learners": [learning_table(study), *learning_figures(study)],
        "Memory": [*record.machines, *memory],
        "Differences from the publication": [tables.departures_table(study)],
        "Settings and versions": [
            f"{trained}.",
            *tables.settings_tables(study),
            tables.versions_table(study),
        ],
    }
    write_document(Document(study.design.title, conclude(study), sections), study.report)
    return study.report


def show_study(study: Study) -> str:
    shown = [tables.claims_table(study), tables.failures_table(study), tables.results_table(study)]
    parts: list[Part] = [
        *conclude(study),
        *shown,
        *figures(study),
        f"The report is {study.report}.",
    ]
    return in_a_notebook(study.design.title, parts)


def _as_study(run: Run) -> Study:
    """A run is a study of one cell."""
    task, agent = run.manifest.task, run.manifest.agent
    metrics = recorded_metrics(run.spec)
    # A run folder does not keep its budget. Seeds that share one end close together in its unit.
    ends = {unit: [getattr(s, unit) for s in run.summary.seeds] for unit in ("steps", "episodes")}
    unit = min(ends, key=lambda unit: max(ends[unit]) / max(1, min(ends[unit])))
    request = Request(unit, max(1, *ends[unit]), metrics, {})
    digest = make_digest(run, request)
    cell = Cell(
        place={"task": task, "agent": agent},
        settings={},
        first_seed=run.seeds[0],
        seeds=len(run.seeds),
        unit=unit,
        budget=request.budget,
        resolved=run.stored_settings,
    )
    curves = [name for name in metrics if name in ("success", "length")]
    design = Design(title=f"{agent} on {task}", tasks=[task], agents=[agent], curves=curves)
    record = StudyRecord(design=design, cells=[cell], seconds=digest.seconds)
    return Study(run.path, record, [CellResult(cell, {run.path: digest})])


def _memory_of(run: Run) -> list[Part]:
    if not run.stored_settings["goals.hierarchy"]:
        return []
    try:
        return [machine_of(run, run.seeds[0], "machine", run.manifest.agent)]
    except SubgoalError as error:
        return [f"There is no memory machine. {error}"]
