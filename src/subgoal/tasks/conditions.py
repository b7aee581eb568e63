"""A goal's test as plain data: where to read a value, and what to ask of it."""

import functools
import operator
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from subgoal.errors import UsageError, unknown
from subgoal.settings.records import Record
from subgoal.tasks.spaces import path_name, pick
from subgoal.tasks.task import Info

Path = tuple[str | int, ...]
Scalar = bool | int | float | str
Value = Scalar | tuple[Scalar, ...]
ANY = "*"
"""In `some_cell`, a channel that may hold anything."""

_TESTS = ("equals", "one_of", "at_least", "at_most", "contains", "some_cell")
_SIGNS = {"equals": "=", "one_of": "in", "at_least": ">=", "at_most": "<=", "contains": "has"}
_OPPOSITES = {"equals": "!=", "one_of": "not in", "contains": "lacks"}


class Digit(Record, frozen=True):
    """`value // place % base`: one of several numbers that are packed into one."""

    place: Annotated[int, Meta(ge=1)]
    base: Annotated[int, Meta(ge=2)]


class Condition(Record, frozen=True, omit_defaults=True):
    """Every test that is given must pass. With none, the value itself must be true."""

    fact: str | Annotated[Path, Meta(min_length=1)] | None = None
    observation: str | int | Path | None = None
    digit: Digit | None = None
    equals: Value | None = None
    one_of: Annotated[tuple[Value, ...], Meta(min_length=1)] | None = None
    at_least: int | float | None = None
    at_most: int | float | None = None
    contains: Scalar | None = None
    some_cell: Annotated[tuple[int | float | str, ...], Meta(min_length=1)] | None = None
    negated: bool = False

    def __post_init__(self) -> None:
        if (self.fact is None) == (self.observation is None):
            raise ValueError("Give either `fact` or `observation`, to say what is read")
        words = [code for code in self.some_cell or () if isinstance(code, str)]
        if self.some_cell and (set(words) - {ANY} or len(words) == len(self.some_cell)):
            raise ValueError(f'`some_cell` takes numbers, and "{ANY}" for the other channels')

    @property
    def path(self) -> Path:
        keys = self.observation if self.fact is None else self.fact
        return keys if isinstance(keys, tuple) else (keys,)  # type: ignore[return-value]

    @property
    def subject(self) -> str:
        """What is read, as Python would spell it."""
        name = path_name(self.path)
        if self.fact is not None:
            name = f"{self.path[0]}{path_name(self.path[1:]).removeprefix('observation')}"
        return f"{name} // {self.digit.place} % {self.digit.base}" if self.digit else name

    def where(self, **tests: Any) -> Condition:
        return msgspec.structs.replace(self, **tests)

    def __str__(self) -> str:
        tests = {name: value for name in _TESTS if (value := getattr(self, name)) is not None}
        if not tests or isinstance(self.equals, bool):
            return f"not {self.subject}" if self.negated != (self.equals is False) else self.subject
        if self.some_cell:
            cell = " ".join(map(str, self.some_cell))
            return f"{self.subject} shows {'no' if self.negated else 'a'} cell [{cell}]"
        if self.negated and len(tests) == 1 and (name := next(iter(tests))) in _OPPOSITES:
            return f"{self.subject} {_OPPOSITES[name]} {_spell(tests[name])}"
        asked = " and ".join(f"{_SIGNS[name]} {_spell(value)}" for name, value in tests.items())
        return f"not ({self.subject} {asked})" if self.negated else f"{self.subject} {asked}"


class AllOf(NamedTuple):
    """A goal's test. It branches on no value, so it can be traced."""

    conditions: tuple[Condition, ...]

    def __call__(self, observation: Any, info: Info) -> Any:
        return _all(_holds(condition, observation, info) for condition in self.conditions)


def channels_last(grid: Any) -> Any:
    """A grid of two or three axes as rows, columns and channels."""
    if grid.ndim == 2:
        return grid[..., None]
    first, middle, last = grid.shape
    channels_first = first != middle == last or first < min(middle, last)
    return grid.transpose(1, 2, 0) if channels_first else grid


def _spell(value: Any) -> str:
    """With no commas, since goals are named after their tests and `--order` splits on those."""
    return f"[{' '.join(map(_spell, value))}]" if isinstance(value, tuple) else repr(value)


def _holds(condition: Condition, observation: Any, info: Info) -> Any:
    value = pick(observation if condition.fact is None else info, condition.path)
    if condition.digit:
        value = value // condition.digit.place % condition.digit.base
    passed = []
    if condition.equals is not None:
        passed.append(_equal(value, condition.equals))
    if condition.one_of:
        passed.append(functools.reduce(operator.or_, (_equal(value, x) for x in condition.one_of)))
    if condition.at_least is not None:
        passed.append(value is not None and value >= condition.at_least)
    if condition.at_most is not None:
        passed.append(value is not None and value <= condition.at_most)
    if (member := condition.contains) is not None:
        passed.append((value == member).any() if _is_array(value) else member in (value or ()))
    if condition.some_cell:
        grid, codes = channels_last(value), enumerate(condition.some_cell)
        passed.append(_all(grid[..., n] == code for n, code in codes if code != ANY).any())
    if not passed:
        passed.append((value != 0).any() if _is_array(value) else bool(value))
    return _all(passed) ^ condition.negated


def _equal(value: Any, wanted: Value) -> Any:
    if not isinstance(wanted, tuple):
        return False if np.ndim(value) else value == wanted
    if _is_array(value):
        return value.shape == (len(wanted),) and (value == np.array(wanted)).all()
    same_length = isinstance(value, list | tuple) and len(value) == len(wanted)
    return same_length and _all(map(operator.eq, value, wanted, strict=True))


def _all(truths: Any) -> Any:
    return functools.reduce(operator.and_, truths, True)


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape")


def check_fit(condition: Condition, observation: Any, info: Info) -> None:
    """Refuses a condition that cannot be read from this step, or that no such step could meet."""
    value: Any = observation if condition.fact is None else info
    for key in condition.path:
        if isinstance(value, Mapping) and key not in value:
            kind = "fact" if value is info else "key"
            raise unknown(kind, key, [str(name) for name in value if name != "previous"])
        size = len(value) if isinstance(value, list | tuple) or np.ndim(value) else 0
        if not (isinstance(value, Mapping) or (isinstance(key, int) and -size <= key < size)):
            advice = f"Give an index from 0 to {size - 1}" if size else "Shorten the path"
            raise UsageError(f"{condition.subject} cannot be read at {key!r}. {advice}.")
        value = value[key]
    if mend := _misfit(condition, value):
        shown = f"an array of shape {value.shape}" if getattr(value, "ndim", 0) else repr(value)
        shown = f"a table of {', '.join(map(str, value))}" if isinstance(value, Mapping) else shown
        raise UsageError(f"{condition.subject} is {shown}. {mend}.")


def _misfit(condition: Condition, value: Any) -> str | None:
    rank = getattr(value, "ndim", int(isinstance(value, list | tuple | set | frozenset | Mapping)))
    if condition.some_cell:
        if rank not in (2, 3):
            return "`some_cell` needs a grid of two or three axes"
        if (channels := channels_last(value).shape[-1]) != len(condition.some_cell):
            return f"Give `some_cell` {channels} entries, one for each channel"
    if condition.contains is not None and not (rank or isinstance(value, str | None)):
        return "`contains` needs a list, so use `equals`"
    if value is None:
        return "`digit` needs a number" if condition.digit else None
    is_text = isinstance(value, str)
    if (rank or is_text) and {condition.digit, condition.at_least, condition.at_most} != {None}:
        return "`digit`, `at_least` and `at_most` need a single number"
    for wanted in (condition.equals, *(condition.one_of or ())):
        if wanted is None:
            continue
        shape = (len(wanted),) if isinstance(wanted, tuple) else ()
        if len(shape) != rank or getattr(value, "shape", shape) != shape:
            return f"It can never equal {wanted!r}. Give the path to a value of that shape"
        if not rank and isinstance(wanted, str) != is_text:
            return f"It can never equal {wanted!r}. {'Add' if is_text else 'Remove the'} quotes"
    return None
