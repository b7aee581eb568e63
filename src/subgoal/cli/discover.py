"""`subgoal discover`"""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

import subgoal
from subgoal.cli.options import JsonOption, SetOption, TaskArgument, gather_settings
from subgoal.cli.output import print_json
from subgoal.cli.process import running_a_task


def discover(
    task: TaskArgument,
    out: Annotated[
        Path | None, Option(metavar="FILE.toml", help="The goals file, for `train --goals`.")
    ] = None,
    steps: Annotated[int | None, Option(help="Moves to explore for; 20,000 by default.")] = None,
    seed: Annotated[int, Option(help="The exploration's seed.")] = 0,
    assignments: SetOption = None,
    json: JsonOption = False,
) -> None:
    """Explore a task, and propose goals for it."""
    settings = gather_settings(assignments)
    with running_a_task():
        result = subgoal.discover(task, out, steps=steps, seed=seed, settings=settings)
    if json:
        print_json(msgspec.structs.asdict(result) | {"file": out and str(out)})
        return
    print(result.headline)
    for number, goal in enumerate(result.goals, 1):
        print(f"\n{number}. {goal.name}", *goal.evidence, sep="\n   ")
    if result.notes:
        print("", *result.notes, sep="\n")
    if out and result.goals:
        print(f"\nSaved in {out}. Edit it as you like, and train with --goals {out}")
