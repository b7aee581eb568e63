"""`subgoal compare`"""

from typing import Annotated

from typer import Option

import subgoal
from subgoal.cli import study
from subgoal.cli.options import AgentOption, GoalsOption, JsonOption, SetOption, TaskArgument
from subgoal.cli.process import running_a_task
from subgoal.settings.presets import DEFAULT_AGENT


def compare(
    task: TaskArgument,
    agent: AgentOption = DEFAULT_AGENT,
    out: study.OutOption = None,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    seeds: study.SeedsOption = None,
    steps: study.StepsOption = None,
    episodes: study.EpisodesOption = None,
    threshold: Annotated[float | None, Option(help="Time each agent to this return.")] = None,
    goals: GoalsOption = None,
    assignments: SetOption = None,
    workers: study.WorkersOption = None,
    ray: study.RayOption = None,
    json: JsonOption = False,
) -> None:
    """Ask whether hierarchy and memory help on a task."""
    options = study.shared_options(seeds, steps, episodes, assignments, workers, ray)
    with running_a_task():
        result = subgoal.compare(
            task, out, agent=agent, seed=seed, threshold=threshold, goals=goals, **options
        )
    study.print_study(result, json)
