"""`subgoal solve`: what a finite task allows, with memory and without."""

import math
from typing import Annotated

import typer

from subgoal.cli.options import JsonOption, SetOption, TaskArgument, gather_settings
from subgoal.cli.output import print_json, print_table
from subgoal.cli.process import running_a_task

_VERDICTS = {
    True: "The task needs memory.",
    False: "The task needs no memory.",
    None: "Whether the task needs memory is not settled.",
}


def solve(
    task: TaskArgument,
    assignments: SetOption = None,
    horizon: Annotated[
        int | None, typer.Option(help="Choices in an episode, in place of the task's limit.")
    ] = None,
    effort: Annotated[
        float, typer.Option(help="Search this many times longer before giving bounds.")
    ] = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Compute a finite task's best returns, and how much memory it needs."""
    from subgoal.analysis.solving import solver

    with running_a_task():
        solution = solver.solve(task, gather_settings(assignments), horizon=horizon, effort=effort)
    if as_json:
        print_json(solution.to_dict())
        return
    kind = "goals" if solution.over_goals else "actions"
    print(
        f"{task}: {solution.states:,} states, {len(solution.choices):,} {kind}, "
        f"at most {solution.horizon:,} choices in an episode.\n"
    )
    bounds = solution.bounds
    rows = [
        ("Optimal return", _figure(*bounds["optimal"])),
        ("Best return without memory", _figure(*bounds["memoryless"])),
        (f"Return of random {kind}", _figure(solution.random, solution.random)),
        ("Memory nodes for the optimum", _figure(*bounds["memory_nodes"])),
    ]
    print_table(["Figure", "Value"], rows)
    print(f"\n{_VERDICTS[solution.needs_memory]}")
    if solution.optimal is None:
        print("The history does not determine the state. The upper bound is for one who sees it.")
    elif solution.memoryless is None or solution.memory_nodes is None:
        print("A search ran out of its budget and gave bounds. A larger --effort may close them.")


def _figure(lower: float, upper: float) -> str:
    if lower == upper:
        return _number(lower)
    if upper == math.inf:
        return f"at least {_number(lower)} (a bound)"
    return f"between {_number(lower)} and {_number(upper)} (bounds)"


def _number(value: float) -> str:
    """Six decimal places, or three digits where those would hide most of it."""
    return f"{value:.3g}" if abs(value) < 1e-4 else f"{round(value, 6):.15g}"
