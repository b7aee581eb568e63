"""The columns of a recording that take a few distinct values, which goals can be about."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from subgoal.analysis.discovery.reader import UNREADABLE, Reader
from subgoal.analysis.discovery.recording import Recording
from subgoal.tasks.conditions import Condition, Digit

_MOST_FRACTIONS = 32
_CARRIES_ALLOWED = 0.01


class Variable(NamedTuple):
    source: Condition
    """Where it is read; it has no test yet."""
    values: list[Any]
    codes: Int[np.ndarray, " rows"]
    """Each row's place in `values`."""


class Grid(NamedTuple):
    """A part of the observation with rows and columns, in which a thing may be anywhere."""

    source: Condition
    cells: np.ndarray


class Variables(NamedTuple):
    singles: list[Variable]
    digits: list[Variable]
    grids: list[Grid]
    unread: list[str]
    """What had to be left out, and why."""

    @property
    def any_change(self) -> bool:
        return any(variable.values[1:] for variable in self.singles)


def find_variables(reader: Reader, recording: Recording) -> Variables:
    found = Variables([], [], [], list(reader.unread))
    columns = iter(zip(recording.readings.T, recording.restless, strict=True))
    for part in reader.parts:
        source, kept = Condition(observation=part.path), []
        for index, (column, restless) in zip(np.ndindex(part.shape), columns, strict=False):
            values, codes = np.unique(column, return_inverse=True)
            if not restless and _is_discrete(values.tolist()):
                element = Condition(observation=(*part.path, *index))
                found.singles.append(
                    Variable(element, list(map(_whole, values.tolist())), codes.astype(np.int32))
                )
                kept.append(column)
        if lost := math.prod(part.shape) - len(kept):
            share = f"{lost} of the {lost + len(kept)} numbers in " if kept else ""
            verb = "are" if kept and lost > 1 else "is"
            found.unread.append(f"{share}{source.subject} {verb} continuous, a clock or noise")
        elif len(part.shape) in (2, 3):
            found.grids.append(Grid(source, np.stack(kept, -1).reshape(-1, *part.shape)))
        elif part.kind == "categories" and not part.shape:
            found.digits.extend(_digits(source, kept[0].astype(int), int(part.scale[0]), recording))
    for fact, (column, restless) in zip(reader.facts, columns, strict=False):
        if UNREADABLE in fact.codes:
            found.unread.append(f"{fact.source.subject} is not always a number, a word or a list")
        elif restless or not _is_discrete(list(fact.codes)):
            found.unread.append(f"{fact.source.subject} is continuous, a clock or noise")
        else:
            found.singles.append(Variable(fact.source, list(fact.codes), column.astype(int)))
    return found


def _whole(value: float) -> float:
    return int(value) if value.is_integer() else value


def _is_discrete(values: list[Any]) -> bool:
    fractions = [value for value in values if isinstance(value, float) and not value.is_integer()]
    return len(fractions) <= _MOST_FRACTIONS and all(map(math.isfinite, fractions))


def _digits(
    source: Condition, numbers: Int[np.ndarray, " rows"], count: int, recording: Recording
) -> Iterator[Variable]:
    """Unpacks a `Discrete` observation that holds several numbers, such as row × width + column.

    A place divides two of them if a step changes what is below it or what is above, but not both.
    """
    rows = np.flatnonzero(recording.changes(numbers) & ~recording.terminated)
    before, after = np.unique([numbers[rows - 1], numbers[rows]], axis=1)
    places = [1]
    for place in (divisor for divisor in range(2, count) if count % divisor == 0):
        both = (before % place != after % place) & (before // place != after // place)
        if place % places[-1] == 0 and both.sum() < _CARRIES_ALLOWED * len(both):
            places.append(place)
    for place, higher in itertools.pairwise([*places, count] if places[1:] else []):
        digit = Digit(place=place, base=higher // place)
        values, codes = np.unique(numbers // place % digit.base, return_inverse=True)
        yield Variable(source.where(digit=digit), values.tolist(), codes)
