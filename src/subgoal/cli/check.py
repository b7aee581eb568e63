"""`subgoal check`"""

import re
from typing import TYPE_CHECKING, Annotated, Any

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
from subgoal.cli.output import format_share, print_json, print_table
from subgoal.cli.process import running_a_task
from subgoal.errors import TaskError, UsageError
from subgoal.settings.presets import DEFAULT_AGENT

if TYPE_CHECKING:
    from subgoal.runs.check import Check, GivenRoute


def check(
    task: TaskArgument,
    actions: Annotated[
        str | None, Option(metavar="A,B,C", help="A known solution: shows which goals fire when.")
    ] = None,
    seed: Annotated[int, Option(help="The reset's seed, for --actions.")] = 0,
    agent: AgentOption = DEFAULT_AGENT,
    goals: GoalsOption = None,
    assignments: SetOption = None,
    json: JsonOption = False,
) -> None:
    """Try a task before training, and name what is wrong with it."""
    route = None if actions is None else _parse_actions(actions)
    with running_a_task():
        result = subgoal.check(
            task,
            agent,
            goals=goals,
            settings=gather_settings(assignments),
            actions=route,
            seed=seed,
        )
    print_json(result) if json else _print_check(result, agent)
    if raised := [finding.message for finding in result.findings if finding.kind == "raises"]:
        raise TaskError(f"Training would stop. {raised[0]}")


def _parse_actions(text: str) -> list[Any]:
    listed = re.sub(r"(?<=[\d\]}])\s+(?=[-\d\[{])", ",", text.strip().rstrip(","))
    try:
        actions = msgspec.json.decode(f"[{listed}]")
    except msgspec.DecodeError:
        raise UsageError(f"Cannot read the actions {text!r}. Write them like 2,2,1,3.") from None
    return actions[0] if len(actions) == 1 and isinstance(actions[0], list) else actions


def _print_check(result: Check, agent: str) -> None:
    for name, reading in result.observation.items():
        print(f"{name}: {reading}")
    print(f"In all, {result.features:,} features. Actions: {result.actions}.")
    print(f"One environment makes {result.steps_per_second:,.0f} steps a second.")
    if result.training_megabytes is not None:
        print(f"Training {agent} needs {result.training_megabytes:,.0f} MB of RAM per seed.")
    print(
        f"\nRandom play: {result.random_episodes:,} episodes, {result.random_steps:,} steps, "
        f"mean return {result.random_return:.4g}."
    )
    if result.goals:
        print()
        print_table(
            ("goal", "reached in episodes", "holds on steps", "available on steps"),
            (
                (odds.goal, *map(format_share, (odds.episodes, odds.holds, odds.available)))
                for odds in result.goals
            ),
        )
    for goal, argument in result.arguments.items():
        print(f"\nThe argument of {goal}: {argument}.")
    if result.solution:
        _print_solution(result.solution)
    print()
    for finding in result.findings:
        print(f"- {finding.message}")
    if not result.findings:
        print("Nothing wrong was found.")


def _print_solution(solution: GivenRoute) -> None:
    outcome = "ended" if solution.ended else "had not ended"
    print(f"\nUnder your actions, the episode {outcome} after {solution.steps} steps,", end=" ")
    print(f"with return {solution.total_reward:.4g}.\n")
    print_table(
        ("step", "goals that fire", "reward"),
        ((firing.step, ", ".join(firing.goals), firing.reward) for firing in solution.firings),
    )
