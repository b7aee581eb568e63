"""Writes an event up as a goal, with its evidence in words."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from subgoal.analysis.discovery.events import Event
from subgoal.tasks.goal_file import GoalEntry


def propose(
    event: Event, sides: tuple[int, int] | None, chosen: list[Event], menu: list[Any]
) -> GoalEntry:
    """`sides` are the sizes of the regions that it joins, if it is a bottleneck."""
    evidence = (*_signs(event, sides, menu), _occurrence(event, chosen))
    return GoalEntry(event.name, event.candidate.conditions, once=True, evidence=evidence)


def _signs(event: Event, sides: tuple[int, int] | None, menu: list[Any]) -> Iterator[str]:
    if sides:
        yield f"A bottleneck: a narrow way between regions of {min(sides)} and {max(sides)} places."
    if event.is_lasting and not event.endings.any():
        yield "A lasting change: it was never undone."
    elif event.is_lasting:
        yield f"A lasting change: it outlives {math.floor(100 * event.survival)}% of moves."
    if event.deed is not None:
        action, effect = np.asarray(menu[event.deed]).tolist(), event.recording.effects[event.deed]
        yield f"Brought about by action {action}, which does something in {effect:.0%} of states."
    if len(before := event.before_payoff):
        yield f"Came before the reward in {before.sum()} of {len(before)} rewarded episodes."


def _occurrence(event: Event, chosen: list[Event]) -> str:
    earlier = next(filter(event.follows, reversed(chosen)), None)
    order = f", and always after {earlier.name}" if earlier else ""
    return (
        f"Reached in {len(event.arrivals)} of {len(event.first)} episodes, "
        f"typically at step {event.usual_step:.0f}{order}."
    )
