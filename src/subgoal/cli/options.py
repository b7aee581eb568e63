"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from subgoal.settings.parsing import flatten, parse_assignment, read_toml

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A built-in task, a Gymnasium id, or file.py:name.")
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
TaskOption = Annotated[
    str | None, typer.Option("--task", help="The run's task again, if it is not built in.")
]
AgentOption = Annotated[
    str, typer.Option("--agent", help="One that `subgoal list` shows, or file.py:name.")
]
AgentAgainOption = Annotated[
    str | None, typer.Option("--agent", help="The run's agent again, if it has code of your own.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; `subgoal list` shows them."),
]
GoalsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE.toml", help="Goals from `discover`, in place of the task's own."),
]
GrammarOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A grammar to choose goals in place of the meta-controller."),
]
SeedOption = Annotated[int | None, typer.Option(help="A trained seed; by default the first.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def gather_settings(assignments: list[str] | None, config: Path | None = None) -> dict[str, Any]:
    """Dotted keys from the file, then from each `--set`."""
    from_file = flatten(read_toml(config)) if config else {}
    return from_file | dict(map(parse_assignment, assignments or []))
