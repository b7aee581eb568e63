"""Derives a grammar's strings, and notices when a derivation cannot finish."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from subgoal.analysis.grammars.grammar import (
    ACT,
    META,
    Arrive,
    Choose,
    End,
    Grammar,
    Rule,
    Start,
    Stuck,
)
from subgoal.analysis.grammars.symbols import Token, spell
from subgoal.analysis.grammars.trajectories import Trajectory, as_trajectory

MAX_STEPS = 1_000_000
"""Of all derivations together."""
MAX_BRANCHES = 1_000
"""A nondeterministic grammar can have infinitely many strings."""

Ending = Literal["derived", "stuck", "loops", "no rule"]


@dataclass(frozen=True)
class Derivation:
    rules: tuple[Rule, ...]
    """The rule applied at each step."""
    ending: Ending

    @property
    def trajectory(self) -> Trajectory:
        """The states and goals so far."""
        symbols = [self.rules[0].state]
        for rule in self.rules:
            if isinstance(rule, Choose):
                symbols.append(rule.goal)
            elif isinstance(rule, Arrive | End):
                symbols.append(rule.result)
        return tuple(symbols)

    @property
    def string(self) -> str | None:
        """The trajectory followed by its earlier states in reverse, if it ends."""
        return spell(self.form(len(self.rules))) if self.ending == "derived" else None

    def form(self, step: int) -> list[Token]:
        """What `S` has become after this many steps, from 1."""
        done = Derivation(self.rules[:step], self.ending)
        last, trajectory = done.rules[-1], done.trajectory
        marks = [] if isinstance(last, End) else [ACT if isinstance(last, Choose | Stuck) else META]
        return [*trajectory, *marks, *reversed(trajectory[:-1:2])]

    def forms(self) -> Iterator[str]:
        return (spell(self.form(step + 1)) for step in range(len(self.rules)))

    @property
    def verdict(self) -> str:
        tail = self.trajectory[-2:]
        match self.ending:
            case "derived":
                return f"derives {self.string} in {len(self.rules):,} steps"
            case "stuck":
                return f"derives no string: it is stuck at `{spell([*tail, ACT])}`"
            case "loops":
                return f"derives no string: it loops for ever through {spell(tail[-1:])}"
        chosen = isinstance(self.rules[-1], Choose)
        waiting = spell([*tail, ACT]) if chosen else spell([tail[-1], META])
        return f"derives no string: no rule matches `{waiting}`"


class Derivations(NamedTuple):
    found: list[Derivation]
    complete: bool
    """False if there are more than the limits allow."""

    @property
    def strings(self) -> list[str]:
        return [string for derivation in self.found if (string := derivation.string)]


class _Contexts:
    """Finds the longest matching choose rule as states go by (Aho and Corasick's automaton).

    A context is all of the past that any rule can still read, so to meet one twice is to loop.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.children: list[dict[str, int]] = [{}]
        self.rules: dict[int, Choose] = {}
        for rule in grammar.rules_of(Choose):
            context = 0
            for state in (*reversed(rule.history), rule.state):
                context = self.children[context].setdefault(state, len(self.children))
                if context == len(self.children):
                    self.children.append({})
            self.rules[context] = rule
        self.shorter = [0] * len(self.children)
        waiting = deque(self.children[0].values())
        while waiting:
            parent = waiting.popleft()
            for state, child in self.children[parent].items():
                shorter = self.shorter[child] = self.after(self.shorter[parent], state)
                if shorter in self.rules:
                    self.rules.setdefault(child, self.rules[shorter])
                waiting.append(child)

    def after(self, context: int, state: str) -> int:
        while context and state not in self.children[context]:
            context = self.shorter[context]
        return self.children[context].get(state, 0)


def derive(grammar: Grammar) -> Derivations:
    """Every derivation. Where outcomes branch, those with the fewest branchings come first.

    Args:
        grammar: From `read_grammar`, `parse_grammar` or `grammar_for`.
    """
    contexts = _Contexts(grammar)
    waiting: deque[tuple[list[Rule], int]] = deque(([rule], 0) for rule in grammar.rules_of(Start))
    found, steps, branches, complete = [], 0, 0, True
    while waiting and steps < MAX_STEPS:
        rules, context = waiting.popleft()
        ending, context = _follow(grammar, contexts, rules, context)
        steps += len(rules)
        if ending:
            found.append(Derivation(tuple(rules), ending))
        elif branches < MAX_BRANCHES:
            choice = contexts.rules[context]
            outcomes = grammar.outcomes[choice.state, choice.goal]
            branches += len(outcomes)
            waiting.extend(([*rules, outcome], context) for outcome in outcomes)
        else:
            complete = False
    return Derivations(found, complete and not waiting)


def _follow(
    grammar: Grammar, contexts: _Contexts, rules: list[Rule], context: int
) -> tuple[Ending | None, int]:
    """Extend `rules` while only one applies. The ending is None where several do."""
    met = set()
    while isinstance(last := rules[-1], Start | Arrive):
        context = contexts.after(context, last.result if isinstance(last, Arrive) else last.state)
        if context in met:
            return "loops", context
        met.add(context)
        if not (choice := contexts.rules.get(context)):
            return "no rule", context
        rules.append(choice)
        outcomes = grammar.outcomes.get((choice.state, choice.goal), [])
        if len(outcomes) != 1:
            return None if outcomes else "no rule", context
        rules.append(outcomes[0])
    return "derived" if isinstance(last, End) else "stuck", context


def derives(grammar: Grammar, trajectory: str | Sequence[str]) -> bool:
    """Whether the grammar has this trajectory among its strings, however many those are.

    Args:
        grammar: From `read_grammar`, `parse_grammar` or `grammar_for`.
        trajectory: States and goals in turn, as a sequence or separated by spaces.
    """
    symbols, rules = as_trajectory(trajectory), set(grammar.rules)
    contexts, context = _Contexts(grammar), 0
    for at in range(0, len(symbols) - 1, 2):
        state, goal, result = symbols[at : at + 3]
        context = contexts.after(context, state)
        choice = contexts.rules.get(context)
        outcome = End if at + 3 == len(symbols) else Arrive
        if not choice or choice.goal != goal or outcome(state, goal, result) not in rules:
            return False
    return Start(symbols[0]) in rules
