"""What a caller tells a policy beside the observation, and the errors for getting it wrong.

Exported agents run this too, so it needs only NumPy.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.errors import UsageError, unknown
from subgoal.tasks.arguments import achieved_row
from subgoal.tasks.converting import Misfit
from subgoal.tasks.sensing import NO_ACTION_ALLOWED, shaped_mask
from subgoal.tasks.spec import ArgumentSpec

MOST_IDLE_CHOICES = 100_000
NEVER_MOVES = "Every goal on offer already holds, so the agent never moves."
NEEDS_GOALS = (
    "This agent needs to know which goals are reached. Call act(observation, reached=[...]), "
    "or load its run with task=..."
)
NEEDS_ARGUMENTS = (
    "This agent needs to know which arguments hold. Call act(observation, achieved={goal: "
    "argument}), or load its run with task=..."
)


def goal_number(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise unknown("goal", name, names)
    return names.index(name)


def goal_numbers(listed: Collection[str], names: Sequence[str]) -> list[int]:
    return [goal_number(name, names) for name in ([listed] if isinstance(listed, str) else listed)]


def achieved_rows(achieved: Any, spaces: Mapping[str, ArgumentSpec]) -> list[list[Any]]:
    """`spaces` are by name, for the goals that have an argument. One that is left out has none."""
    if not isinstance(achieved, Mapping):
        raise UsageError(NEEDS_ARGUMENTS)
    if wrong := [name for name in achieved if name not in spaces]:
        raise unknown("goal with an argument", wrong[0], spaces)
    rows, width = [], max((len(space.low) for space in spaces.values()), default=0)
    for name, space in spaces.items():
        try:
            rows.append(achieved_row(space, achieved.get(name), width))
        except Misfit as error:
            raise UsageError(f"`achieved` of goal {name!r} {error}.") from None
    return rows


def refuse_as_reached(listed: Collection[str], spaces: Collection[str]) -> None:
    for name in [listed] if isinstance(listed, str) else listed:
        if name in spaces:
            raise UsageError(f"Goal {name!r} has an argument, so give that in achieved={{...}}.")


def allowed_actions(mask: Any, actions: int) -> np.ndarray:
    """An agent that was trained without masks has 0 `actions` to mask."""
    if not actions:
        raise UsageError("This agent was trained without action masks, so it cannot obey one.")
    if mask is None:
        raise UsageError("This agent needs to know which actions are allowed. Give action_mask=...")
    values = np.asarray(shaped_mask(mask, actions))
    if values.dtype.kind not in "biuf" or not (values.any() and np.isfinite(values).all()):
        raise UsageError(NO_ACTION_ALLOWED)
    return values != 0


class Vocabulary(NamedTuple):
    """The names behind the numbers in a `Program`."""

    source: str
    states: tuple[str, ...]
    sights: tuple[str, ...]
    """Labels, or names of observations. The first stands for any that no rule reads."""
    last_goals: tuple[str, ...]


def no_rule(vocabulary: Vocabulary, stuck: Any, recalled: np.ndarray, sight: str) -> UsageError:
    """From the parts of a `Verdict`, and the name of what was seen."""
    now, *earlier = (vocabulary.states[int(state)] for state in recalled)
    by_last_goal = vocabulary.last_goals[int(stuck) - 1]
    state = repr(now) if now else f"{sight!r}, which may also be called {by_last_goal!r}"
    history = ", ".join(repr(each) for each in earlier if each)
    after = f", after {history} (latest first)" if history else ""
    return UsageError(
        f"{vocabulary.source} has no rule for the state {state}{after}. Add a rule that chooses a "
        f"goal there{'' if now else '; or, if the state has another name, give that as its label'}."
    )
