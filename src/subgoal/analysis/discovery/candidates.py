"""Everything simple that could be a goal, each with the rows on which it held."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from subgoal.analysis.discovery.recording import Recording
from subgoal.analysis.discovery.variables import Grid, Variable, Variables
from subgoal.tasks.conditions import ANY, Condition, channels_last

_MOST_VALUES = 64
_FEW_CHANNELS = 3
_RARE = 0.05
_STILL = 2
"""The cells that change when the agent takes one step across a fixed view."""
_COORDINATE = 0.2
"""A variable that changes on this share of the moves says where the agent is."""
_SLOW_COORDINATE = 0.03
"""So does one that goes up and down by ones on this share, as where most moves are turns."""


class Candidate(NamedTuple):
    conditions: tuple[Condition, ...]
    holds: Bool[np.ndarray, " rows"]
    altered: Bool[np.ndarray, " rows"] | None = None
    """For a kind of cell: where one took the place of something rare, not of the background."""


def list_candidates(variables: Variables, recording: Recording) -> Iterator[Candidate]:
    """Lazily, as there can be thousands and each has an array."""
    for variable in (*variables.singles, *variables.digits):
        is_named_flag = variable.source.fact is not None and len(variable.values) == 2
        if variable.values[1:] and (is_named_flag or not _is_coordinate(variable, recording)):
            for condition, truths in _tests(variable, recording):
                yield Candidate((condition,), np.array(truths)[variable.codes])
    for grid in variables.grids:
        yield from _sightings(grid, recording)


def _is_coordinate(variable: Variable, recording: Recording) -> bool:
    rows = np.flatnonzero(recording.changes(variable.codes))
    share = len(rows) / recording.moved.sum()
    if share > _SLOW_COORDINATE and (numbers := _whole_numbers(variable)) is not None:
        shifts = numbers[rows] - numbers[rows - 1]
        if np.all(abs(shifts) == 1) and abs(shifts.mean()) < 1 / 3:
            return True
    return share > _COORDINATE


def _whole_numbers(variable: Variable) -> np.ndarray | None:
    """Its value on each row, if it takes three or more and all are whole."""
    whole = variable.values[2:] and all(type(value) is int for value in variable.values)
    return np.array(variable.values)[variable.codes] if whole else None


def _tests(variable: Variable, recording: Recording) -> Iterator[tuple[Condition, list[bool]]]:
    """Each with its truth for each of the variable's values."""
    source, values, codes = variable
    if len(values) > _MOST_VALUES:
        return
    if isinstance(values[0], frozenset):
        for member in sorted(filter(_is_nameable, frozenset().union(*values)), key=str):
            yield source.where(contains=member), [member in value for value in values]
            yield source.where(contains=member, negated=True), [member not in v for v in values]
        return
    if direction := _counts(variable, recording):
        test = "at_least" if direction > 0 else "at_most"
        for bound in values:
            yield source.where(**{test: bound}), [direction * (v - bound) >= 0 for v in values]
        return
    for wanted in values:
        if _is_nameable(wanted) or (isinstance(wanted, tuple) and all(map(_is_nameable, wanted))):
            yield source.where(equals=wanted), [value == wanted for value in values]
    # What is picked up may differ between episodes, while empty hands are always the same.
    first = values[codes[0]]
    if values[2:] and first is None:
        yield source, list(map(bool, values))
    elif values[2:] and _is_nameable(first):
        yield source.where(equals=first, negated=True), [value != first for value in values]


def _is_nameable(value: object) -> bool:
    return isinstance(value, bool | int | float | str)


def _counts(variable: Variable, recording: Recording) -> int:
    """1 for a count that starts lowest and rises by ones, -1 for the reverse, and otherwise 0."""
    if (values := _whole_numbers(variable)) is None:
        return 0
    for direction, numbers in ((1, values), (-1, -values)):
        rises = np.diff(numbers)[recording.stepped[1:]]
        if rises.max() == 1 and np.all(numbers[recording.starts] == numbers.min()):
            return direction
    return 0


def _sightings(grid: Grid, recording: Recording) -> Iterator[Candidate]:
    """Kinds of cell, by some of their channels, so that a door is a door in any colour."""
    cells = np.stack([channels_last(cells) for cells in grid.cells])
    channels = range(cells.shape[-1])
    sizes = range(len(channels), 0, -1) if len(channels) <= _FEW_CHANNELS else [1]
    planes = [cells[..., channel].reshape(len(cells), -1) for channel in channels]
    codes = [np.unique(plane).tolist() for plane in planes]
    still = recording.changes(cells).any(axis=-1).sum(axis=(1, 2)) <= _STILL
    was_rare = np.zeros(planes[0].shape, bool)
    for channel in channels:
        for _, matches in _kinds(planes, codes, (channel,)):
            was_rare[1:] |= matches[:-1] & (matches.mean() < _RARE)
    for chosen in itertools.chain(*(itertools.combinations(channels, size) for size in sizes)):
        for cell, matches in _kinds(planes, codes, chosen):
            pattern = tuple(cell.get(channel, ANY) for channel in channels)
            shown, altered = matches.max(axis=1), (matches & was_rare).max(axis=1)
            yield Candidate((grid.source.where(some_cell=pattern),), shown, altered)
            # It must vanish from a still scene, and not by the agent's looking away.
            vanished = recording.changes(shown) & ~shown
            if still[vanished].sum() > vanished.sum() / 2:
                yield Candidate((grid.source.where(some_cell=pattern, negated=True),), ~shown)


def _kinds(
    planes: list[np.ndarray], codes: list[list[float]], chosen: tuple[int, ...]
) -> Iterator[tuple[dict[int, float], np.ndarray]]:
    """Each combination of codes that occurs in the chosen channels, and the cells that have it."""
    if not chosen:
        yield {}, np.ones(planes[0].shape, bool)
        return
    *others, channel = chosen
    for cell, so_far in _kinds(planes, codes, tuple(others)):
        for code in codes[channel][:_MOST_VALUES]:
            if (matches := so_far & (planes[channel] == code)).any():
                yield cell | {channel: int(code) if code.is_integer() else code}, matches
