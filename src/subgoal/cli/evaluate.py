"""`subgoal eval`"""

import csv
from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

import subgoal
from subgoal.cli.options import (
    AgentAgainOption,
    GrammarOption,
    JsonOption,
    RunArgument,
    TaskOption,
    gather_settings,
)
from subgoal.cli.output import print_json
from subgoal.cli.process import running_a_task
from subgoal.cli.results import print_results
from subgoal.errors import UsageError
from subgoal.settings.parsing import section


def evaluate(
    path: RunArgument,
    task: TaskOption = None,
    agent: AgentAgainOption = None,
    episodes: Annotated[int | None, Option(help="1,000; 100 if slow, or by a grammar.")] = None,
    sample: Annotated[bool, Option("--sample", help="Sample choices, not the best.")] = False,
    order: Annotated[
        str | None,
        Option(metavar="GOAL,GOAL", help="Play the controller alone, on these goals in turn."),
    ] = None,
    grammar: GrammarOption = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="task.KEY=VALUE", help="Play a variant of a built-in task."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Evaluate a run on fresh episodes."""
    with running_a_task():
        run = subgoal.load(path, task, agent)
        if changes := gather_settings(assignments):
            run = subgoal.load(path, _variant(run, changes), agent)
        goals = None if order is None else _split_goals(order, run.spec.goal_names)
        results = run.evaluate(episodes, sample, goals, progress=True, grammar=grammar)
    if json:
        print_json({"task": run.task.name, "agent": run.manifest.agent, "seeds": results})
    else:
        print_results(results, run.agent.max_steps, "Sampled" if sample else "Greedy")


def _split_goals(order: str, known: Sequence[str]) -> list[str]:
    """A name may hold commas. Double quotes settle it where its pieces are goals too."""

    def tight(text: str) -> str:
        return ",".join(piece.strip() for piece in text.split(","))

    names = {tight(name): name for name in known}
    goals, pending = [], []
    for piece in next(csv.reader([order], skipinitialspace=True)):
        pending.append(piece)
        if name := names.get(tight(",".join(pending))):
            goals.append(name)
            pending.clear()
    return goals + pending[:1]


def _variant(run: Any, changes: dict[str, Any]) -> subgoal.Task:
    if others := [key for key in changes if not key.startswith("task.")]:
        raise UsageError(f"{others[0]} was fixed in training. Only task.* settings can change now.")
    source = run.manifest.source or run.task
    return subgoal.find_task(source, section(run.stored_settings | changes, "task"))
