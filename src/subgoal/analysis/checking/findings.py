"""What random play shows about each goal."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from subgoal.analysis.checking.leaks import Leak
from subgoal.analysis.checking.trial import Attempt
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Goal

Kind = Literal[
    "raises",
    "always",
    "never",
    "unavailable",
    "twins",
    "losing",
    "leak",
    "text",
    "unseeded",
    "outside",
]
_MOST_ACTIONS_SHOWN = 30


class Finding(msgspec.Struct):
    kind: Kind
    message: str


class GoalOdds(msgspec.Struct):
    goal: str
    episodes: float
    """The share of random episodes in which it came to hold."""
    holds: float
    available: float
    """With `holds`, a share of steps."""


def unread_text(spec: TaskSpec) -> Iterator[Finding]:
    for name in spec.ignored:
        yield Finding(
            "text",
            f"The {name} is text that never changed in random play, so the agent does not read it. "
            "If it changes later, declare it as a gymnasium.spaces.Text.",
        )


def absent_success(test: object, keys: Collection[str]) -> Iterator[Finding]:
    if isinstance(test, str) and test not in keys:
        yield Finding(
            "never",
            f"`success` reads the key {test!r}, which info never had in random play. That is fine "
            "if it is set only on success; otherwise check its spelling.",
        )


def goal_odds(names: Sequence[str], attempts: Sequence[Attempt]) -> list[GoalOdds]:
    return [
        GoalOdds(
            goal=name,
            episodes=float(np.mean([len(attempt.arrivals(goal)) > 0 for attempt in attempts])),
            holds=float(_series(attempts, goal).mean()),
            available=float(_series(attempts, goal, "available").mean()),
        )
        for goal, name in enumerate(names)
    ]


def examine(odds: Mapping[int, GoalOdds], attempts: Sequence[Attempt]) -> Iterator[Finding]:
    """`odds` are of the plain goals, by number."""
    for goal, own in odds.items():
        name = f"Goal {own.goal!r}"
        if own.holds == 1:
            yield Finding("always", f"{name} always holds, so it is never offered. Check its test.")
        if own.holds == 0:
            yield Finding(
                "never",
                f"{name} never held in random play. That is fine if an earlier goal leads up to "
                "it; confirm its test by giving a solution with --actions.",
            )
        elif own.available == 0:
            yield Finding("unavailable", f"{name} was never available. Check that test.")
        # Clearly more than half: a door that pays on a coin toss is no fault.
        lost = _losses(attempts, goal)
        if sum(lost) > (len(lost) + 2 * math.sqrt(len(lost))) / 2:
            yield Finding(
                "losing",
                f"{name} mostly comes with losing: {np.mean(lost):.0%} of the time, the episode "
                "ends there with no reward. Make its test exclude that case, or give it `failed`.",
            )
    series = [_series(attempts, goal).tobytes() for goal in odds]
    for (one, same), (other, also) in itertools.combinations(
        zip(odds.values(), series, strict=True), 2
    ):
        if same == also and 0 < one.holds < 1:
            yield Finding(
                "twins",
                f"Goals {one.goal!r} and {other.goal!r} always agree. Drop one; or, if they are "
                "lambdas made in a loop, bind the loop's variable.",
            )


def report_leak(leak: Leak, goals: Sequence[Goal]) -> Finding:
    goal = goals[leak.goal]
    test = "achieved" if goal.achieved and leak.test == "reached" else leak.test
    actions = msgspec.to_builtins(leak.actions, enc_hook=lambda array: array.tolist())
    route = actions if len(actions) <= _MOST_ACTIONS_SHOWN else f"({len(actions)} of them)"
    return Finding(
        "leak",
        f"`{test}` of goal {goal.name!r} leaks hidden state: under the same actions "
        f"{route}, seeds {leak.seeds[0]} and {leak.seeds[1]} show the same observations and "
        "give different answers. Test only what the agent could have seen.",
    )


def _series(attempts: Sequence[Attempt], goal: int, test: str = "reached") -> np.ndarray:
    return np.concatenate([attempt.holds(goal, test) for attempt in attempts])


def _losses(attempts: Sequence[Attempt], goal: int) -> list[bool]:
    """For each time that the goal came to hold, whether the episode ended there unrewarded."""
    rewards = [sample.reward for attempt in attempts for sample in attempt.samples[1:]]
    # Where every step costs something, an ending that costs no more than usual is a win.
    usual = float(np.median(rewards)) if rewards else 0
    arrivals = [attempt.samples[step] for attempt in attempts for step in attempt.arrivals(goal)]
    return [s.terminated and (s.reward < usual if usual < 0 else s.reward <= 0) for s in arrivals]
