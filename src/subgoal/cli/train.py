"""`subgoal train`"""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

import subgoal
from subgoal.cli.options import (
    AgentOption,
    GoalsOption,
    JsonOption,
    SetOption,
    TaskArgument,
    gather_settings,
)
from subgoal.cli.output import print_json
from subgoal.cli.process import running_a_task
from subgoal.cli.results import print_goals, print_results
from subgoal.settings.presets import DEFAULT_AGENT


def train(
    task: TaskArgument,
    agent: AgentOption = DEFAULT_AGENT,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    seeds: Annotated[int, Option(help="How many seeds to train.")] = 1,
    steps: Annotated[int | None, Option(help="Budget per seed, in moves.")] = None,
    episodes: Annotated[int | None, Option(help="Budget per seed, in episodes.")] = None,
    target: Annotated[float | None, Option(help="Stop a seed at this greedy return.")] = None,
    goals: GoalsOption = None,
    assignments: SetOption = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    start_from: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Start with this run's weights.")
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder; the same again resumes.")] = None,
    json: JsonOption = False,
) -> None:
    """Train an agent, evaluate it, and print the result."""
    settings = gather_settings(assignments, config)
    with running_a_task():
        run = subgoal.train(
            task,
            agent,
            seed=seed,
            seeds=seeds,
            steps=steps,
            episodes=episodes,
            goals=goals,
            settings=settings,
            start_from=start_from,
            out=out,
            target=target,
        )
        episode = run.rollout() if run.settings.goals.hierarchy and not json else None
    if json:
        print_json(msgspec.structs.asdict(run.summary) | {"run": str(run.path)})
        return
    print_results(run.summary.seeds, run.agent.max_steps)
    if episode:
        print_goals(episode, run.seeds[0], run.spec)
    print(f"\nSaved in {run.path}, with the learning curve in curve.png.")
