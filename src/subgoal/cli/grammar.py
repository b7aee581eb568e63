"""`subgoal grammar`: classify a grammar and derive its strings, or write one for trajectories."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from subgoal.analysis.grammars.derivation import Derivation, Derivations, derive
from subgoal.analysis.grammars.grammar import Grammar
from subgoal.analysis.grammars.reading import read_rules_or_trajectories
from subgoal.analysis.grammars.symbols import spell
from subgoal.analysis.grammars.trajectories import (
    Clash,
    Trajectory,
    find_clash,
    find_contradiction,
    grammar_for,
)
from subgoal.cli.options import JsonOption
from subgoal.cli.output import print_json
from subgoal.errors import UsageError
from subgoal.runs.outputs import refuse_unless_sealed, save_sealed

# The forms of a derivation grow with each step, so printing them all takes quadratic space.
MOST_STEPS_SHOWN = 200
MOST_DERIVATIONS_SHOWN = 10


def grammar(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Rules or trajectories, one to a line.")
    ],
    out: Annotated[Path | None, typer.Option(help="Save the grammar to this file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Derive a grammar's strings, or find the memory that trajectories need."""
    content = read_rules_or_trajectories(file)
    if out:
        refuse_unless_sealed(out, "grammar")
    if isinstance(content, Grammar):
        _report_grammar(content, as_json)
        written: Grammar | None = content
    else:
        written = _report_trajectories(content, as_json)
    if out:
        _save(written, out)


def _report_grammar(grammar: Grammar, as_json: bool) -> None:
    derivations = derive(grammar)
    finished = [each.trajectory for each in derivations.found if each.ending == "derived"]
    least_k = None
    # With no string, or with too many to compare, the rest of the report still stands.
    with contextlib.suppress(UsageError):
        least_k = grammar_for(finished).k if derivations.complete else None
    clash = find_clash(finished)
    departures = [(grammar.lines[rule], condition) for rule, condition in grammar.departures()]
    if as_json:
        print_json(
            _classified(grammar)
            | {"least_k": least_k, "clash": clash}
            | {"departures": [{"line": line, "condition": text} for line, text in departures]}
            | _derived(derivations)
        )
        return
    print(f"The grammar is {grammar.kind}.")
    for line, condition in departures:
        print(f"Line {line}: {condition}")
    for index, derivation in enumerate(derivations.found):
        if index < MOST_DERIVATIONS_SHOWN:
            _print_steps(derivation, grammar)
        print(f"From {spell(derivation.trajectory[:1])} it {derivation.verdict}.")
    if not derivations.complete:
        print("\nThere are more derivations than can be listed.")
    if clash:
        print(f"\nThis needs memory: {clash}.")
    if least_k is not None and least_k < grammar.k:
        print(f"The least k that derives the same is {least_k}.")


def _print_steps(derivation: Derivation, grammar: Grammar) -> None:
    print()
    shown = zip(derivation.rules[:MOST_STEPS_SHOWN], derivation.forms(), strict=False)
    for step, (rule, form) in enumerate(shown, start=1):
        print(f"{step:>4}  line {grammar.lines[rule]:<4} {form}")
    if (left_out := len(derivation.rules) - MOST_STEPS_SHOWN) > 0:
        print(f"      and {left_out:,} more steps")


def _derived(derivations: Derivations) -> dict[str, Any]:
    listed = [
        {
            "ending": each.ending,
            "string": each.string,
            "steps": len(each.rules),
            "forms": list(each.forms())
            if index < MOST_DERIVATIONS_SHOWN and len(each.rules) <= MOST_STEPS_SHOWN
            else None,
        }
        for index, each in enumerate(derivations.found)
    ]
    return {"strings": derivations.strings, "complete": derivations.complete, "derivations": listed}


def _report_trajectories(by_line: dict[int, Trajectory], as_json: bool) -> Grammar | None:
    trajectories, lines = list(by_line.values()), list(by_line)
    contradiction = find_contradiction(trajectories)
    clash = contradiction or find_clash(trajectories)
    written = None if contradiction else grammar_for(trajectories)
    if as_json:
        print_json(
            (_classified(written) if written else {"k": None})
            | {"consistent": not contradiction, "needs_memory": bool(clash), "clash": clash}
            | {"grammar": written and str(written).split("\n")}
        )
        return written
    # The findings are comments, so that the output is itself a grammar file.
    if not clash:
        print("# An agent without memory can produce these trajectories.")
    elif written:
        print(f"# No agent without memory can produce these trajectories:\n{_cite(clash, lines)}")
    else:
        print(f"# No deterministic agent can produce these, whatever its k:\n{_cite(clash, lines)}")
    if written:
        print(f"# The least k is {written.k}. This grammar is {written.kind}.\n{written}")
    return written


def _cite(clash: Clash, lines: list[int]) -> str:
    first, second = lines[clash.first.trajectory], lines[clash.second.trajectory]
    where = f"line {first}" if first == second else f"lines {first} and {second}"
    return f"# {clash} ({where})."


def _classified(grammar: Grammar) -> dict[str, Any]:
    keys = ("kind", "k", "constrained", "partial", "deterministic")
    return {key: getattr(grammar, key) for key in keys}


def _save(grammar: Grammar | None, path: Path) -> None:
    if grammar is None:
        raise UsageError(f"There is no grammar to save as {path}. Remove a contradicting line.")
    save_sealed(path, f"{grammar}\n", "grammar")
