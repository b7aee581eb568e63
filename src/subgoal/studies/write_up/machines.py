"""The memory machines in a report."""

import contextlib

from subgoal.errors import SubgoalError
from subgoal.runs.document import Picture
from subgoal.runs.explanation import explain
from subgoal.runs.run import Run, load
from subgoal.studies.checking import Resolver
from subgoal.studies.findings import Study
from subgoal.studies.scores import CellResult
from subgoal.studies.write_up.conclusion import count

_MOST_MACHINES = 3


def machine_of(run: Run, seed: int, name: str, label: str) -> Picture:
    explanation = explain(run, seed=seed)
    caption = (
        f"The meta-controller of {label}, seed {seed}, as a machine with "
        f"{count(explanation.machine.nodes, 'node')}. It picks the network's goal in "
        f"{explanation.agreement:.1%} of choices in fresh episodes. A row reads state → goal."
    )
    return Picture(name, caption, explanation.svg.encode())


def best_machines(study: Study, resolver: Resolver) -> list[Picture]:
    """For the first few problems: of the cells that are quick to explain, the best one's."""
    leaders = (
        next((each.result for each in ranked if _is_quick_to_explain(each.result)), None)
        for ranked in study.standings.values()
    )
    pictures = []
    for number, result in enumerate(list(filter(None, leaders))[:_MOST_MACHINES], 1):
        cell, first = result.cell, result.seeds[0]
        path = next(path for path, digest in result.runs.items() if first in digest.seeds)
        with contextlib.suppress(SubgoalError):
            run = load(path, resolver.sources[cell.task], resolver.agent(cell.agent))
            pictures.append(machine_of(run, first.result.seed, f"machine-{number}", cell.label()))
    return pictures


def _is_quick_to_explain(result: CellResult) -> bool:
    settings = result.cell.resolved
    remembers = settings.get("meta.memory", "none") != "none" and not settings.get("meta.forgets")
    return bool(result.seeds) and remembers and settings["controller.kind"] == "scripted"
