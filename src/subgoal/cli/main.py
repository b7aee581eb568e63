"""The `subgoal` command. Each subcommand imports JAX only when it runs."""

import sys

import typer

from subgoal.cli.check import check
from subgoal.cli.compare import compare
from subgoal.cli.discover import discover
from subgoal.cli.evaluate import evaluate
from subgoal.cli.explain import explain
from subgoal.cli.export import export
from subgoal.cli.grammar import grammar
from subgoal.cli.listing import list_names
from subgoal.cli.process import own_process
from subgoal.cli.report import report
from subgoal.cli.reproduce import reproduce
from subgoal.cli.solve import solve
from subgoal.cli.study import TakesRay, study
from subgoal.cli.train import train
from subgoal.cli.watch import watch
from subgoal.errors import SubgoalError

app = typer.Typer(
    help="Hierarchical reinforcement learning with memory.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train)
app.command("eval")(evaluate)
app.command()(check)
app.command()(discover)
app.command()(watch)
app.command()(export)
app.command()(solve)
app.command()(explain)
app.command()(grammar)
app.command(cls=TakesRay)(study)
app.command(cls=TakesRay)(compare)
app.command(cls=TakesRay)(reproduce)
app.command()(report)
app.command("list")(list_names)


def main() -> None:
    try:
        with own_process():
            app()
    except SubgoalError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
