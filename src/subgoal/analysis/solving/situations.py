"""Runs a task's tests and scripts on every move that can happen.

A goal can be an event, such as "one more parcel delivered", so what it says depends on the move
and not only on the state. A situation is a state together with what the goals say on arriving.
"""

from typing import Any, NamedTuple

import numpy as np

from subgoal.agents import options
from subgoal.analysis.solving.dynamics import ENDED, Dynamics, Move, Numbering
from subgoal.errors import TaskError
from subgoal.tasks.sensing import guarded
from subgoal.tasks.task import Goal, Info, Task


class Situation(NamedTuple):
    """Where the choices are actions, only `state` and `offered` are filled."""

    state: int
    offered: tuple[bool, ...]
    reached: tuple[bool, ...] = ()
    failed: tuple[bool, ...] = ()
    scripted: tuple[int, ...] = ()
    """The place among the actions of each goal's next one."""
    used_up: frozenset[int] = frozenset()
    """The goals that are offered once and have been met."""


class Situations(NamedTuple):
    found: list[Situation]
    starts: list[Move]
    moves: list[list[list[Move]]]
    """By situation, then by action."""
    seen: list[tuple[Any, Info]]
    """An observation and `info` of each."""


class _Reader:
    def __init__(self, task: Task, goals: tuple[Goal, ...], actions: list[int]) -> None:
        def tests(role: str, convert: Any, absent: Any) -> list[Any]:
            return [
                guarded(getattr(goal, role), f"`{role}` of goal {goal.name!r}", convert)
                if getattr(goal, role) is not None
                else lambda observation, info: absent
                for goal in goals
            ]

        self.goals, self.actions = goals, actions
        self.reached, self.failed = tests("reached", bool, False), tests("failed", bool, False)
        self.available = tests("available", bool, True)
        self.scripts = tests("controller", lambda action: actions.index(int(action)), 0)
        self.mask = task.action_mask and guarded(task.action_mask, "`action_mask`")

    def read(self, state: int, observation: Any, info: Info, used_up: frozenset[int]) -> Situation:
        if not self.goals:
            allowed = self.mask(observation, info) if self.mask else [True] * len(self.actions)
            if np.shape(allowed) != (len(self.actions),):
                raise TaskError(f"The action mask needs {len(self.actions)} entries: {allowed}.")
            return Situation(state, tuple(options.offered(np.array(allowed, bool)).tolist()))
        reached, failed, available = (
            np.array([test(observation, info) for test in tests])
            for tests in (self.reached, self.failed, self.available)
        )
        reached = options.holds(reached, failed)
        used_up |= {index for index, goal in enumerate(self.goals) if goal.once and reached[index]}
        met = np.array([index in used_up for index in range(len(reached))])
        offered = options.offered(available, once=True, met=met)
        # A script is never asked for a move toward a goal that holds, and may not have one.
        scripted = tuple(
            0 if holds else script(observation, info)
            for script, holds in zip(self.scripts, reached, strict=True)
        )
        told = (tuple(each.tolist()) for each in (offered, reached, failed))
        return Situation._make([state, *told, scripted, used_up])


def find_situations(task: Task, goals: tuple[Goal, ...], dynamics: Dynamics) -> Situations:
    """With no `goals`, the choices are the actions."""
    reader = _Reader(task, goals, dynamics.actions)
    number: Numbering[Situation] = Numbering(len(goals or dynamics.actions))
    seen: list[tuple[Any, Info]] = []

    def arrive(move: Move, source: Situation | None = None, action: int | None = None) -> Move:
        if move.target == ENDED:
            return move
        observation, facts = dynamics.observations[move.target], dynamics.facts[move.target]
        before = dynamics.facts[source.state] if source else facts
        info = {**facts, "previous": {**before, "action": action, "reward": move.reward}}
        used_up = source.used_up if source else frozenset()
        target = number(reader.read(move.target, observation, info, used_up))
        if target == len(seen):
            seen.append((observation, info))
        return Move(move.probability, target, move.reward)

    starts = [arrive(move) for move in dynamics.starts]
    moves = [
        [
            [arrive(move, source, action) for move in listed]
            for action, listed in zip(dynamics.actions, dynamics.moves[source.state], strict=True)
        ]
        for source in number.found
    ]
    return Situations(number.found, starts, moves, seen)
