"""`subgoal report`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import subgoal
from subgoal.cli.options import AgentAgainOption, JsonOption, TaskOption
from subgoal.cli.output import print_json
from subgoal.cli.process import running_a_task


def report(
    path: Annotated[Path, Argument(metavar="DIR", help="A run's or a study's folder.")],
    task: TaskOption = None,
    agent: AgentAgainOption = None,
    json: JsonOption = False,
) -> None:
    """Write one HTML page on a run or a study."""
    with running_a_task():
        page = subgoal.report(path, task, agent)
    if json:
        print_json({"report": str(page)})
    else:
        print(f"The report is {page}, with figures/ and tables/ beside it.")
