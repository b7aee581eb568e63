"""The five kinds of rule, and what a set of them amounts to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from subgoal.analysis.grammars.symbols import Punctuation, Token, spell

ARROW, META, ACT = Punctuation.ARROW, Punctuation.META, Punctuation.ACT


@dataclass(frozen=True)
class Start:
    state: str

    def tokens(self) -> list[Token]:
        return ["S", ARROW, self.state, META]


@dataclass(frozen=True)
class Choose:
    state: str
    history: tuple[str, ...]
    """The earlier states that the rule reads, latest first."""
    goal: str

    def tokens(self) -> list[Token]:
        state, history = self.state, self.history
        return [state, META, *history, ARROW, state, self.goal, ACT, state, *history]


@dataclass(frozen=True)
class Arrive:
    state: str
    goal: str
    result: str

    def tokens(self) -> list[Token]:
        return [self.state, self.goal, ACT, ARROW, self.state, self.goal, self.result, META]


@dataclass(frozen=True)
class End:
    state: str
    goal: str
    result: str
    """The terminal state, τ in the paper."""

    def tokens(self) -> list[Token]:
        return [self.state, self.goal, ACT, ARROW, self.state, self.goal, self.result]


@dataclass(frozen=True)
class Stuck:
    state: str
    goal: str

    def tokens(self) -> list[Token]:
        return [self.state, self.goal, ACT, ARROW, self.state, self.goal, ACT]


Act = Arrive | End | Stuck
Rule = Start | Choose | Act


def states_named(rule: Rule) -> tuple[str, ...]:
    """The states in a rule, other than a terminal one."""
    if isinstance(rule, Choose):
        return (rule.state, *rule.history)
    return (rule.state, rule.result) if isinstance(rule, Arrive) else (rule.state,)


class Violation(NamedTuple):
    """A rule that the paper's definition forbids, but that still has a clear meaning."""

    rule: Rule
    condition: str


@dataclass(frozen=True)
class Grammar:
    """Distinct rules, with at most one choose rule for each state and history."""

    rules: tuple[Rule, ...]
    lines: Mapping[Rule, int] = field(default_factory=dict, compare=False, repr=False)
    """Where each rule stands, if they were read from a file."""

    def __str__(self) -> str:
        return "\n".join(spell(rule.tokens()) for rule in self.rules)

    def rules_of[R: Rule](self, kind: type[R]) -> list[R]:
        """The rules of one `kind`, such as `Choose`."""
        return [rule for rule in self.rules if isinstance(rule, kind)]

    @cached_property
    def states(self) -> list[str]:
        """In the order in which the rules name them."""
        return list(dict.fromkeys(state for rule in self.rules for state in states_named(rule)))

    @cached_property
    def goals(self) -> list[str]:
        """In the order in which the rules name them."""
        return list(dict.fromkeys(rule.goal for rule in self.rules if not isinstance(rule, Start)))

    @cached_property
    def outcomes(self) -> dict[tuple[str, str], list[Act]]:
        """The rules that say where each state and goal lead."""
        outcomes: dict[tuple[str, str], list[Act]] = {}
        for rule in self.rules:
            if isinstance(rule, Act):
                outcomes.setdefault((rule.state, rule.goal), []).append(rule)
        return outcomes

    @property
    def k(self) -> int:
        """The grammar is k-recurrent: no rule reads more than this many earlier states."""
        return max((len(rule.history) for rule in self.rules_of(Choose)), default=0)

    @property
    def constrained(self) -> bool:
        """Whether its goals depend on the current state alone."""
        return self.k == 0

    @property
    def deterministic(self) -> bool:
        """Whether no state and goal has more than one outcome."""
        return all(len(rules) == 1 for rules in self.outcomes.values())

    @property
    def partial(self) -> bool:
        """Whether some state has no choose rule, or some state and goal no outcome."""
        choosing = {rule.state for rule in self.rules_of(Choose)}
        states, goals = len(self.states), len(self.goals)
        return len(choosing) < states or len(self.outcomes) < states * goals

    @property
    def kind(self) -> str:
        """In words, such as "2-recurrent, partial"."""
        words = ["constrained (0-recurrent)" if self.constrained else f"{self.k}-recurrent"]
        words += ["partial"] * self.partial + ["nondeterministic"] * (not self.deterministic)
        return ", ".join(words)

    def departures(self) -> Iterator[Violation]:
        """The rules that the paper's definition forbids."""
        for pair, rules in self.outcomes.items():
            for rule in rules[1:]:
                where = f", on line {self.lines[rules[0]]}" if self.lines else ""
                yield Violation(
                    rule,
                    f"{spell(pair)} already has an outcome{where}. "
                    "The definition allows exactly one for each state and goal.",
                )
        states = set(self.states)
        for rule in self.rules_of(End):
            if rule.result in states:
                yield Violation(
                    rule,
                    f"{spell([rule.result])} ends the episode here but not elsewhere. "
                    "The definition keeps the terminal state apart; is <META> missing?",
                )
