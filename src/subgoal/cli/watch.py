"""`subgoal watch`"""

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


def watch(
    path: RunArgument,
    task: TaskOption = None,
    agent: AgentAgainOption = None,
    seed: SeedOption = None,
    env_seed: Annotated[int, Option(help="The environment's seed.")] = 0,
    grammar: GrammarOption = None,
    out: Annotated[Path | None, Option(help="By default, RUN/episode.gif.")] = None,
    json: JsonOption = False,
) -> None:
    """Save one episode as a GIF, with the current goal on each frame."""
    with running_a_task():
        saved = subgoal.watch(subgoal.load(path, task, agent), out, seed, env_seed, grammar)
    print_json({"animation": str(saved)}) if json else print(f"Saved {saved}")
