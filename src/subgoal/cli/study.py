"""`subgoal study`, and what it shares with `compare` and `reproduce`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import subgoal
from subgoal.cli.options import JsonOption, SetOption, gather_settings
from subgoal.cli.output import print_json, print_table
from subgoal.cli.process import running_a_task

if TYPE_CHECKING:
    from subgoal.studies.findings import Study

_HERE = "local"
_MOST_ROWS = 20
_ONLY_ON_THE_PAGE = ("interquartile mean", "chance of beating the best")

OutOption = Annotated[
    Path | None, Option("--out", metavar="DIR", help="The study's folder; the same again resumes.")
]
ScaleOption = Annotated[str, Option("--scale", help="`default`, or `full` for the published one.")]
SeedsOption = Annotated[int | None, Option("--seeds", help="Seeds in every cell.")]
StepsOption = Annotated[int | None, Option("--steps", help="Budget per seed, in moves.")]
EpisodesOption = Annotated[int | None, Option("--episodes", help="Budget per seed, in episodes.")]
WorkersOption = Annotated[
    int | None, Option("--workers", help="Processes that train; by default they fill the cores.")
]
RayOption = Annotated[
    str | None,
    Option("--ray", metavar="[ADDRESS]", help="Train on this Ray cluster, or start Ray here."),
]


class TakesRay(TyperCommand):
    """Lets `--ray` stand alone, which Typer has no way to declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def is_bare(word: str, following: str) -> bool:
            host, _, port = following.rpartition(":")
            return word == "--ray" and not (
                following in ("auto", _HERE) or (host and port.isdigit())
            )

        pairs = zip(args, [*args[1:], ""], strict=False)
        return super().parse_args(ctx, [f"--ray={_HERE}" if is_bare(*p) else p[0] for p in pairs])


def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="A study file.")],
    out: OutOption = None,
    scale: ScaleOption = "default",
    seeds: SeedsOption = None,
    steps: StepsOption = None,
    episodes: EpisodesOption = None,
    assignments: SetOption = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    json: JsonOption = False,
) -> None:
    """Train tasks × agents × settings × seeds, and write a report."""
    options = shared_options(seeds, steps, episodes, assignments, workers, ray)
    with running_a_task():
        result = subgoal.study(file, out, scale=scale, **options)
    print_study(result, json)


def shared_options(
    seeds: int | None,
    steps: int | None,
    episodes: int | None,
    assignments: list[str] | None,
    workers: int | None,
    ray: str | None,
) -> dict[str, Any]:
    return {
        "seeds": seeds,
        "steps": steps,
        "episodes": episodes,
        "settings": gather_settings(assignments),
        "workers": workers,
        "ray": ray == _HERE or ray or False,
    }


def print_study(result: Study, json: bool) -> None:
    """Exits with status 1 if a run failed."""
    if json:
        print_json(result.to_dict())
    else:
        _print_findings(result)
    if result.failures:
        runs, first = sum(len(failure.seeds) for failure in result.failures), result.failures[0]
        print(f"Failed runs: {runs:,}. In {first.cell}: {first.error}", file=sys.stderr)
        raise typer.Exit(1)


def _print_findings(result: Study) -> None:
    from subgoal.runs.document import show
    from subgoal.studies.write_up.conclusion import conclude
    from subgoal.studies.write_up.tables import results_table

    conclusion = conclude(result)
    if result.answer:
        print(conclusion.pop(0), end="\n\n")
    table = results_table(result)
    columns = [index for index in table.columns if table.header[index] not in _ONLY_ON_THE_PAGE]
    rows = [[show(row[column]) for column in columns] for row in table.rows[:_MOST_ROWS]]
    print_table([table.header[column] for column in columns], rows)
    if (more := len(table.rows) - _MOST_ROWS) > 0:
        print(f"and {more:,} more cells")
    if result.claims:
        print()
        print_table(
            ("verdict", "claim"), [(each.verdict, each.claim.claim) for each in result.claims]
        )
    for sentences in filter(None, (result.design.notes, conclusion)):
        print("", *sentences, sep="\n")
    print(f"\nThe report is {result.report}")
