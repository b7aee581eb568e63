"""`subgoal explain`: a trained meta-controller as a grammar and a memory machine."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import subgoal
from subgoal.analysis.grammars.symbols import spell
from subgoal.analysis.grammars.trajectories import abridged
from subgoal.cli.options import AgentAgainOption, JsonOption, RunArgument, SeedOption, TaskOption
from subgoal.cli.output import format_share, print_json, print_table
from subgoal.cli.process import running_a_task
from subgoal.cli.results import print_naming

if TYPE_CHECKING:
    from subgoal.analysis.machines.arguments import ArgumentAccount
    from subgoal.analysis.machines.explanation import Explanation

GOOD_AGREEMENT = 0.95
_MOST_TRAJECTORIES_SHOWN = 5
_MOST_RULES_SHOWN = 40
_SYMBOLS = {
    "label": "named by the task's label",
    "observation": "an observation",
    "last goal": "the last goal, and whether it was reached",
}


def explain(
    path: RunArgument,
    task: TaskOption = None,
    agent: AgentAgainOption = None,
    seed: SeedOption = None,
    episodes: Annotated[
        int | None, typer.Option(help="To build the machine from, and again to test it: 200.")
    ] = None,
    level: Annotated[
        int | None, typer.Option(help="The controller is 1. By default, every level above it.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the machine here, not in the run.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a trained meta-controller remembers."""
    from subgoal.runs.explanation import save_explanation

    with running_a_task():
        run = subgoal.load(path, task, agent)
        top = len(run.agent.levels)
        levels = [level, *range(top - 1, 1, -1)] if level is None else [level]
        found = [subgoal.explain(run, seed=seed, episodes=episodes, level=n) for n in levels]
    records = []
    for explanation in found:
        name = "machine" if seed in (None, run.seeds[0]) else f"machine-{seed}"
        name += f"-level-{explanation.level}" * (explanation.level < top)
        paths = save_explanation(explanation, out or run.path, name)
        records.append(explanation.to_dict() | {"files": {key: str(paths[key]) for key in paths}})
        if not as_json:
            _print(explanation, top, paths.values())
    if as_json:
        print_json(records[0] | {"lower_levels": records[1:]})


def _print(explanation: Explanation, top: int, paths: Iterable[Path]) -> None:
    if explanation.level < top:
        print(f"\nLevel {explanation.level}. It reads GOAL/STATE, with the goal from above.\n")
    elif top > 2:
        print(f"Level {top}, the top.\n")
    for section in (_print_trajectories, _print_grammar, _print_machine, _print_test):
        section(explanation)
        print()
    for account in explanation.arguments:
        _print_arguments(account)
        print()
    print(f"Saved {', '.join(map(str, paths))}.")


def _print_trajectories(explanation: Explanation) -> None:
    played = explanation.trajectories
    print(
        f"Trajectories of {played.total():,} episodes. A state is {_SYMBOLS[explanation.symbols]}."
    )
    for trajectory, count in played.most_common(_MOST_TRAJECTORIES_SHOWN):
        print(f"  {count / played.total():>4.0%}  {abridged(trajectory, 61)}")
    _print_left_out(len(played) - _MOST_TRAJECTORIES_SHOWN)


def _print_grammar(explanation: Explanation) -> None:
    grammar = explanation.grammar
    if not explanation.fits:
        print("These states do not determine every goal, so the grammar is the machine's.")
    print(f"The grammar is {grammar.kind}. The least k is {explanation.k}.")
    for rule in grammar.rules[:_MOST_RULES_SHOWN]:
        print(f"  {spell(rule.tokens())}")
    _print_left_out(len(grammar.rules) - _MOST_RULES_SHOWN)
    clash = explanation.clash
    if explanation.needs_memory and clash and explanation.fits:
        print(f"\nIt needs memory: {clash}.")
    elif explanation.needs_memory:
        print("\nIt needs memory: the same observation is followed by different goals.")
    elif explanation.needs_memory is False:
        print("\nIt needs no memory: in these episodes, what it sees determines each goal.")
    else:
        print(
            "\nThese episodes do not show that it needs memory: no observation is followed by two "
            "different goals. The states above leave out some of what it sees."
        )


def _print_machine(explanation: Explanation) -> None:
    machine = explanation.machine
    claim = "minimal machine" if explanation.minimal else "smallest machine found"
    nodes = f"{machine.nodes} node{'s' * (machine.nodes > 1)}"
    print(f"The {claim} has {nodes}, and starts in node {machine.start}.")
    rules = machine.observed_rules
    print_table(["Node", "State", "Goal", "Next"], (r[:4] for r in rules[:_MOST_RULES_SHOWN]))
    _print_left_out(len(rules) - _MOST_RULES_SHOWN)


def _print_test(explanation: Explanation) -> None:
    network, alone = explanation.network, explanation.machine_alone
    print(
        f"It picks the network's goal in {explanation.agreement:.1%} of "
        f"{explanation.choices_compared:,} choices, over {network.episodes:,} fresh episodes."
    )
    if explanation.agreement < GOOD_AGREEMENT:
        print("That is poor: the network acts on more than these states show. A `label` may help.")
    if wrong := explanation.counterexample:
        print(
            f"Counterexample: after `{abridged(wrong.before)}` the network picks "
            f"{spell([wrong.network_goal])} and the machine {spell([wrong.machine_goal])}."
        )
    print_naming(explanation.named_moves, explanation.unasked)
    rows = [("network", *astuple(network)), ("machine alone", *astuple(alone))]
    print_table(["Goals from", "Episodes", "Return", "Success"], rows)
    if explanation.exact_return is not None:
        optimum = "" if explanation.optimal is None else f"; the optimum is {explanation.optimal:g}"
        print(f"The machine alone earns exactly {explanation.exact_return:g}{optimum}.")


def _print_arguments(account: ArgumentAccount) -> None:
    print(f"The argument of {account.goal}, in {account.choices:,} choices:")
    if not account.in_machine:
        print("  These states do not decide it, so the machine leaves it to the network.")
    for part, share in account.copies.items():
        print(f"  It is the {part} in {share:.0%} of them.")
    listed = ", ".join(f"{symbol} {share:.0%}" for symbol, share in account.usual.items())
    print(f"  The commonest: {listed}.")
    if account.words:
        print()
        rows = ((*astuple(rule)[:-1], format_share(rule.share)) for rule in account.words)
        print_table(["With the word", "Element", "Is", "In first choices"], rows)


def _print_left_out(count: int) -> None:
    if count > 0:
        print(f"  and {count:,} more; --json lists them all")
