"""A Mealy machine: a node and a state go in, a goal and the next node come out."""

import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

START = 0


class Response(NamedTuple):
    goal: str
    next: int


class MachineRule(NamedTuple):
    node: int
    state: str
    goal: str
    next: int
    guessed: bool = False
    """No episode showed what the agent does here."""


@dataclass(frozen=True)
class Machine:
    """Its nodes are numbered from `start`, in the order in which they can first be met."""

    rules: tuple[MachineRule, ...]
    start: int = START

    @classmethod
    def from_responses(cls, responses: Mapping[int, Mapping[str, Response]]) -> Machine:
        """The part of a table that can be reached from `START`, renumbered."""
        numbers, waiting, rules = {START: START}, deque([START]), []
        while waiting:
            node = waiting.popleft()
            for state, (goal, following) in responses.get(node, {}).items():
                if following not in numbers:
                    numbers[following] = len(numbers)
                    waiting.append(following)
                rules.append(MachineRule(numbers[node], state, goal, numbers[following]))
        return cls(tuple(rules))

    @property
    def nodes(self) -> int:
        """How many it has."""
        return 1 + max(rule.next for rule in self.rules)

    @cached_property
    def observed_rules(self) -> list[MachineRule]:
        """Those that are not guesses."""
        return [rule for rule in self.rules if not rule.guessed]

    @cached_property
    def _table(self) -> dict[tuple[int, str], MachineRule]:
        return {(rule.node, rule.state): rule for rule in self.observed_rules}

    @cached_property
    def _habits(self) -> dict[str | None, str]:
        """The goal that most nodes pick in each state; under None, that most rules pick."""
        counts = Counter(
            (at, rule.goal) for rule in self.observed_rules for at in (rule.state, None)
        )
        return dict(pair for pair, _ in reversed(counts.most_common()))

    def rule(self, node: int, state: str) -> MachineRule:
        """What it does at a `node` in a `state`.

        Where it has seen nothing, it stays and picks what it usually picks in that state.
        """
        if known := self._table.get((node, state)):
            return known
        return MachineRule(node, state, self.habit(state), node, guessed=True)

    def habit(self, state: str) -> str:
        """The goal that it usually picks in a `state`."""
        return self._habits.get(state, self._habits[None])

    def run(self, states: Iterable[str]) -> Iterator[str]:
        """The goal that it picks in each of an episode's `states`."""
        node = self.start
        for state in states:
            rule = self.rule(node, state)
            node = rule.next
            yield rule.goal

    def completed(self, states: Iterable[str]) -> Machine:
        """With its guesses spelt out, so that every node has a rule for each of these states."""
        pairs = itertools.product(range(self.nodes), dict.fromkeys(states))
        guesses = [self.rule(*pair) for pair in pairs if pair not in self._table]
        return Machine((*self.observed_rules, *guesses))

    def to_dict(self) -> dict[str, Any]:
        """As plain data."""
        return {"start": self.start, "rules": [rule._asdict() for rule in self.rules]}
