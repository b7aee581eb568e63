"""Chooses the few candidates with the best evidence."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from subgoal.analysis.discovery.candidates import Candidate, list_candidates
from subgoal.analysis.discovery.events import Event
from subgoal.analysis.discovery.evidence import propose
from subgoal.analysis.discovery.places import find_map
from subgoal.analysis.discovery.recording import Recording
from subgoal.analysis.discovery.variables import Variables
from subgoal.tasks.goal_file import GoalEntry

_MOST_GOALS = 8
_MOST_WEIGHED = 40
_MOST_PRECURSORS = 2
_LEAST_LIFT = 1.25
_LEAST_BITS = 10
_SHORTEST_LEAD = 4


class Ranking(NamedTuple):
    goals: list[GoalEntry]
    needless: list[str]
    """Changes that stood out, but that the reward came without."""


def rank(variables: Variables, recording: Recording, menu: list[Any]) -> Ranking:
    def achievements(candidates: Iterable[Candidate]) -> Iterator[Event]:
        events = (Event(candidate, recording) for candidate in candidates)
        return (event for event in events if event.is_achievement)

    striking, ordinary = [], []
    for event in achievements(list_candidates(variables, recording)):
        if event.is_lasting or event.deed is not None:
            striking.append(event)
        elif event.is_needed:
            ordinary.append(event)
    striking.sort(key=_clarity)
    chosen = _distinct((event for event in striking if not event.is_needless), [])
    needless = _distinct((event for event in striking if event.is_needless), chosen)

    # Without what has been achieved, a doorway is one place and not one for each stage.
    achieved = {event.candidate.conditions[0].subject for event in (*chosen, *needless)}
    rest = [variable for variable in variables.singles if variable.source.subject not in achieved]
    sides: dict[Event, tuple[int, int]] = {}
    if found := find_map(rest, recording):
        sides = {Event(passage, recording): sizes for passage, sizes in found.passages(recording)}
        chosen += _distinct((event for event in sides if len(event.arrivals)), chosen)
        ordinary += (event for event in achievements(found.places()) if event.is_needed)
    for _ in range(_MOST_PRECURSORS):
        chosen += _best_precursor(sorted(ordinary, key=_clarity), chosen, recording)

    def standing(event: Event) -> tuple[float, ...]:
        chained = any(event.follows(other) or other.follows(event) for other in chosen)
        signs = sum((event.is_lasting, event.deed is not None, event in sides))
        weight = (-2, 0) if event.is_needed else (-chained, -signs)
        return *weight, -len(event.arrivals), event.usual_step

    best = sorted(chosen, key=standing)[:_MOST_GOALS]
    goals = [propose(event, sides.get(event), best, menu) for event in best]
    return Ranking(goals, [event.name for event in needless[:_MOST_GOALS]])


def _clarity(event: Event) -> tuple[Any, ...]:
    """Of ways to say one thing, prefer a named fact, then a change, then the most general."""
    condition = event.candidate.conditions[0]
    mere_sighting = bool(condition.some_cell) and not event.is_alteration
    return (
        condition.fact is None,
        mere_sighting,
        -len(event.arrivals),
        -event.survival,
        condition.negated,
    )


def _distinct(events: Iterable[Event], known: list[Event]) -> list[Event]:
    kept: list[Event] = []
    for event in events:
        if len(kept) < _MOST_WEIGHED and not any(map(event.repeats, (*known, *kept))):
            kept.append(event)
    return kept


def _best_precursor(events: list[Event], chosen: list[Event], recording: Recording) -> list[Event]:
    """What most shortens the wait for the reward, beyond the chosen goals, if anything does.

    If rewards come at a steady rate once all that they need has happened, then an event that cuts
    the steps spent waiting by a factor gains the logarithm of it in likelihood, for each reward.
    """
    paid = np.isfinite(recording.payoffs)
    ends = np.minimum(recording.payoffs, recording.lengths)
    ready = np.max([np.zeros(len(ends)), *(e.first for e in chosen if e.is_needed)], axis=0)

    def lift(event: Event) -> float:
        if event.lead < _SHORTEST_LEAD or not event.tells_failures_apart:
            return 1.0
        before, after = (
            np.maximum(ends - since, paid).sum()
            for since in (ready, np.maximum(ready, event.first))
        )
        return float(before / after * event.before_payoff.mean())

    fresh = (event for event in events if not any(map(event.repeats, chosen)))
    if (best := max(fresh, key=lift, default=None)) is None or lift(best) < _LEAST_LIFT:
        return []
    return [best] if paid.sum() * math.log2(lift(best)) >= _LEAST_BITS else []
