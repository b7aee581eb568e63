"""`subgoal export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import subgoal
from subgoal.cli.options import (
    AgentAgainOption,
    GrammarOption,
    JsonOption,
    RunArgument,
    SeedOption,
    TaskOption,
)
from subgoal.cli.output import print_json
from subgoal.cli.process import running_a_task


def export(
    path: RunArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the two files.")],
    task: TaskOption = None,
    agent: AgentAgainOption = None,
    seed: SeedOption = None,
    grammar: GrammarOption = None,
    json: JsonOption = False,
) -> None:
    """Save an agent as ONNX, with a runner that needs no JAX."""
    with running_a_task():
        from subgoal.runs.export import MODEL, RUNNER

        folder = subgoal.export(path, out, task=task, agent=agent, seed=seed, grammar=grammar)
    files = {"model": str(folder / MODEL), "runner": str(folder / RUNNER)}
    print_json(files) if json else print(f"Saved {' and '.join(files.values())}")
