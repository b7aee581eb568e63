"""`subgoal reproduce`"""

from typing import Annotated

from typer import Argument

import subgoal
from subgoal.cli import study
from subgoal.cli.options import JsonOption, SetOption
from subgoal.cli.process import running_a_task


def reproduce(
    name: Annotated[str, Argument(help="An experiment; `subgoal list` shows them.")],
    out: study.OutOption = None,
    scale: study.ScaleOption = "default",
    seeds: study.SeedsOption = None,
    steps: study.StepsOption = None,
    episodes: study.EpisodesOption = None,
    assignments: SetOption = None,
    workers: study.WorkersOption = None,
    ray: study.RayOption = None,
    json: JsonOption = False,
) -> None:
    """Run a published experiment, and judge its claims."""
    options = study.shared_options(seeds, steps, episodes, assignments, workers, ray)
    with running_a_task():
        result = subgoal.reproduce(name, out, scale=scale, **options)
    study.print_study(result, json)
