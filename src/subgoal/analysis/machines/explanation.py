"""What `explain` finds out about a meta-controller."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from subgoal.analysis.grammars.grammar import Choose, Grammar
from subgoal.analysis.grammars.symbols import spell
from subgoal.analysis.grammars.trajectories import Clash, Trajectory
from subgoal.analysis.machines.alphabet import Source
from subgoal.analysis.machines.arguments import ArgumentAccount
from subgoal.analysis.machines.machine import Machine
from subgoal.analysis.machines.picture import to_dot, to_svg


@dataclass(frozen=True)
class Score:
    """Means over fresh episodes."""

    episodes: int
    mean_return: float
    success: float | None


@dataclass(frozen=True)
class Counterexample:
    """The earliest choice, in any fresh episode, on which the machine is wrong."""

    before: Trajectory
    network_goal: str
    machine_goal: str


@dataclass(frozen=True)
class Explanation:
    level: int
    """The controller is level 1, so this is 2 unless the task has goals over goals."""
    symbols: Source
    """What a state's name stands for."""
    trajectories: Counter[Trajectory]
    """Those that the machine was built from, and how often each was played."""
    machine: Machine
    fits: bool
    """Whether the machine repeats them all. If not, the grammar is that of the machine."""
    minimal: bool
    """Proved: it matches the network on every possible history, and no smaller one does."""
    grammar: Grammar
    guesses: tuple[Choose, ...]
    """Rules for what no episode showed, so that the grammar can be played."""
    clash: Clash | None
    """Among the states' names, which may be coarser than what the network sees."""
    needs_memory: bool | None
    """True if the same observation, with the same goals on offer, was followed by different goals.
    None if only the names clash, so that the episodes cannot tell."""
    agreement: float
    """The share of the network's choices, in fresh episodes, that the machine makes too."""
    choices_compared: int
    counterexample: Counterexample | None
    named_moves: float
    """The share of moves, in those episodes, that were made under a named goal."""
    unasked: dict[str, float]
    """For each goal that came to hold in them, the share of times that it was not being pursued."""
    network: Score
    machine_alone: Score
    exact_return: float | None
    """What the machine alone earns, if the task is finite and the controller scripted."""
    optimal: float | None
    arguments: tuple[ArgumentAccount, ...] = ()
    """For each goal that the level chose with one."""

    @property
    def k(self) -> int:
        """The fewest earlier states that determine each goal."""
        return self.grammar.k

    @property
    def program(self) -> str:
        """The grammar with its guesses, as `machine.grammar` has it."""
        guessed = f"\n# Guesses, for what no episode showed.\n{Grammar(self.guesses)}\n"
        return f"{self.grammar}\n" + guessed * bool(self.guesses)

    @property
    def svg(self) -> str:
        return to_svg(self.machine)

    @property
    def dot(self) -> str:
        return to_dot(self.machine)

    def _repr_svg_(self) -> str:
        return self.svg

    def to_dict(self) -> dict[str, Any]:
        played = [
            {"trajectory": spell(trajectory), "episodes": count}
            for trajectory, count in self.trajectories.most_common()
        ]
        headline = {"k": self.k, "nodes": self.machine.nodes}
        spelt_out = {
            "trajectories": played,
            "machine": self.machine.to_dict(),
            "grammar": str(self.grammar).split("\n"),
            "guesses": [spell(rule.tokens()) for rule in self.guesses],
        }
        return msgspec.to_builtins(headline | vars(self) | spelt_out)
