"""Turns a grammar into a program for one level of a trained agent."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from subgoal.agents.program import ANY_STATE, NO_STATE, Program
from subgoal.agents.spec import AgentSpec
from subgoal.agents.telling import Vocabulary
from subgoal.analysis.grammars.grammar import Choose, Grammar, Start, states_named
from subgoal.analysis.grammars.reading import read_grammar
from subgoal.analysis.grammars.symbols import Mistake, refuse
from subgoal.analysis.machines.alphabet import FIRST, after, apart_from_goals
from subgoal.analysis.machines.stacking import under
from subgoal.errors import UsageError, unknown
from subgoal.tasks.arguments import argument_row, split_goal
from subgoal.tasks.spec import TaskSpec

GrammarSource = Grammar | str | Path
"""A grammar, or its file."""

MAX_ENTRIES = 10_000_000


def as_program(source: GrammarSource, agent: AgentSpec) -> Program:
    """Only the choose rules are followed. Where a goal leads is up to the environment."""
    name = "The grammar" if isinstance(source, Grammar) else str(source)
    grammar = source if isinstance(source, Grammar) else read_grammar(Path(source).expanduser())
    rules = sorted(grammar.rules_of(Choose), key=lambda rule: -len(rule.history))
    if not rules:
        raise UsageError(f"{name} chooses no goal. Add a rule: `s <META> -> s goal <ACT> s`.")
    names, height = agent.task.goal_names, _height(grammar, agent, name)
    orders = _orders(grammar, agent.task, name)
    spec, at_top = agent.levels[height].spec, height + 1 == len(agent.levels)
    choices = [names[choice] for choice in spec.choices]
    asked = [None] if at_top else [names[goal] for goal in spec.goals]
    states = ("", *dict.fromkeys(state for rule in rules for state in states_named(rule)))
    if max(len(rules) * (grammar.k + 1), len(asked) * len(states)) > MAX_ENTRIES:
        raise UsageError(
            f"{name} is too large to play: its {len(rules):,} choose rules, times the "
            f"{grammar.k + 1:,} states of the longest, may come to {MAX_ENTRIES:,} at most."
        )
    numbers = {state: number for number, state in enumerate(states)}

    def numbered(seen: list[str]) -> np.ndarray:
        def number(goal: str | None, state: str) -> int:
            spellings = under(goal, state), state, apart_from_goals(state)
            return next((numbers[each] for each in spellings if each in numbers), NO_STATE)

        return np.array([[number(goal, state) for state in seen] for goal in asked], "int32")

    prefixes = [apart_from_goals(""), *(under(goal, "") for goal in asked)]
    sights = [*dict.fromkeys(state.removeprefix(each) for state in states for each in prefixes)]
    last_goals = [FIRST, *(after(goal, reached) for goal in choices for reached in (False, True))]
    patterns = np.full((len(rules), grammar.k + 1), ANY_STATE, "int32")
    for pattern, rule in zip(patterns, rules, strict=True):
        pattern[: len(rule.history) + 1] = [numbers[state] for state in states_named(rule)]
    cases = tuple(under(goal, state) for goal in asked for state in last_goals)
    return Program(
        by_sight=numbered(sights),
        by_last_goal=numbered(last_goals),
        patterns=patterns,
        choices=np.array([choices.index(orders[rule.goal][0]) for rule in rules], "int32"),
        arguments=np.array([orders[rule.goal][1] for rule in rules], "float32"),
        height=height,
        vocabulary=Vocabulary(name, states, tuple(sights), cases),
    )


def _height(grammar: Grammar, agent: AgentSpec, name: str) -> int:
    """Of the level that can choose the most of its goals. That has to be all of them."""
    names = agent.task.goal_names
    menus = {
        height: [names[choice] for choice in level.spec.choices]
        for height, level in enumerate(agent.levels)
        if height
    }
    bare = {goal: split_goal(goal, names)[0] for goal in grammar.goals}
    height = max(reversed(menus), key=lambda each: len({*menus[each]} & {*bare.values()}))

    def complaint(goal: str) -> str:
        if goal in names[:-1]:
            return f"{goal!r} is not chosen by level {height + 1}, as the other goals are."
        return str(unknown("goal", goal, menus[height]))

    _refuse(grammar, {g: complaint(bare[g]) for g in bare if bare[g] not in menus[height]}, name)
    return height


def _orders(grammar: Grammar, task: TaskSpec, name: str) -> dict[str, tuple[str, list[float]]]:
    """For each goal as it is written: its name, and the row of any argument."""
    orders, complaints = {}, {}
    for written in grammar.goals:
        goal, argument = split_goal(written, task.goal_names)
        try:
            orders[written] = goal, argument_row(task, goal, argument)
        except UsageError as error:
            complaints[written] = str(error)
    _refuse(grammar, complaints, name)
    return orders


def _refuse(grammar: Grammar, complaints: Mapping[str, str], name: str) -> None:
    """Names each line that has a goal with a complaint."""
    wrong = [r for r in grammar.rules if not isinstance(r, Start) and r.goal in complaints]
    lines = grammar.lines or {rule: number for number, rule in enumerate(grammar.rules, 1)}
    refuse([Mistake(lines[rule], complaints[rule.goal]) for rule in wrong], name)
