"""`subgoal eval`"""

from typing import Annotated

from typer import Option

import subgoal
from subgoal.cli.options import JsonOption, RunArgument, TaskOption
from subgoal.cli.output import print_json, users_output_aside
from subgoal.cli.results import print_results


def evaluate(
    path: RunArgument,
    task: TaskOption = None,
    episodes: Annotated[int | None, Option(help="1,000, or 100 if the task is slow.")] = None,
    sample: Annotated[bool, Option("--sample", help="Sample choices, not the best.")] = False,
    order: Annotated[
        str | None,
        Option(metavar="GOAL,GOAL", help="Play the controller alone, on these goals in turn."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Evaluate a run on fresh episodes."""
    goals = None if order is None else [goal.strip() for goal in order.split(",")]
    with users_output_aside():
        run = subgoal.load(path, task)
        results = run.evaluate(episodes, sample, goals)
    if json:
        print_json({"task": run.task.name, "agent": run.manifest.agent, "seeds": results})
    else:
        print_results(results, run.agent.max_steps, "Sampled" if sample else "Greedy")
