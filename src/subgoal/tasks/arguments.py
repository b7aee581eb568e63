"""A goal's argument, between the form that users give and a row of numbers.

Exported agents run this too, so it needs only NumPy.
"""

import contextlib
import math
import numbers
import reprlib
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from subgoal.errors import UsageError
from subgoal.tasks.converting import Misfit
from subgoal.tasks.spec import ArgumentSpec, TaskSpec


class Achieved(NamedTuple):
    """With any leading axes, and then one for the goals that have an argument."""

    arguments: Any
    holds: Any
    """False if none does."""

    @staticmethod
    def from_rows(rows: Any) -> Achieved:
        """As `achieved_row` gives them."""
        return Achieved(rows[..., 1:], rows[..., 0] != 0)

    def of(self, number: int) -> Achieved:
        return Achieved(self.arguments[..., number, :], self.holds[..., number])


def achieved_row(space: ArgumentSpec, value: Any, width: int, xp: Any = np) -> list[Any]:
    """Whether an argument holds, and then its numbers, filled out to `width`.

    `xp` is JAX's `numpy`, if the value is traced.
    """
    if value is None:
        return [False] + [0.0] * width
    given = _as_numbers(space, value) if xp is np else _in_shape(space, xp.asarray(value, float))
    nearest = xp.fmin(xp.fmax(given, np.float32(space.low)), np.float32(space.high))
    return [_is_inside(space, given), *nearest, *[0.0] * (width - len(given))]


def argument_row(task: TaskSpec, goal: str, value: Any) -> list[Any]:
    """The same for an argument that a user asks for, or for None. One that cannot be is refused."""
    space = task.spaces.get(goal)
    if value is None:
        return [False] + [0.0] * task.argument_size
    if space is None:
        raise UsageError(f"Goal {goal!r} takes no argument, and got {reprlib.repr(value)}.")
    with contextlib.suppress(Misfit):
        if (row := achieved_row(space, value, task.argument_size))[0]:
            return row
    raise UsageError(
        f"The argument {reprlib.repr(value)} is outside the space of goal {goal!r}, which takes "
        f"{describe_space(space)}."
    )


def as_argument(space: ArgumentSpec | None, row: Any) -> Any:
    """A whole number, a tuple of them, or for a Box an array."""
    if space is None:
        return None
    values = np.clip(row[: len(space.low)].astype(float), space.low, space.high)
    values = values.astype(space.dtype).reshape(space.shape)
    if space.within:
        return values
    return tuple(values.tolist()) if space.shape else values.item()


def with_argument(goal: str, space: ArgumentSpec | None, argument: Any) -> str:
    """As it is shown and written: `face(2, 0)`. A position has the digits that matter."""
    if space is None or argument is None:
        return goal
    digits = 1 - math.floor(math.log10(space.within or 1))
    rounded = np.clip(np.ravel(argument).astype(float).round(digits), space.low, space.high)
    return f"{goal}({_spelt(rounded)})"


def split_goal(written: str, names: Collection[str]) -> tuple[str, list[float] | None]:
    """The opposite of `with_argument`, unless it is one of the `names` as it stands."""
    goal, _, inside = written.rpartition("(")
    with contextlib.suppress(ValueError):
        if goal and inside.endswith(")") and written not in names:
            return goal.rstrip(), [float(number) for number in inside[:-1].split(",")]
    return written, None


def describe_space(space: ArgumentSpec) -> str:
    count, kind = len(space.low), "number" if space.dtype.startswith("float") else "whole number"
    if count == 1:
        return f"a {kind} from {_spelt(space.low)} to {_spelt(space.high)}"
    return f"{count} {kind}s, from ({_spelt(space.low)}) to ({_spelt(space.high)})"


def _spelt(values: Any) -> str:
    return ", ".join(np.format_float_positional(x + 0, trim="-") for x in np.float32(values))


def _as_numbers(space: ArgumentSpec, value: Any) -> np.ndarray:
    """Anything else, such as None or a word, lies outside every space."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return _in_shape(space, value).astype(np.float32)
    given = _in_shape(space, np.array(value, object))
    is_number = [isinstance(x, numbers.Real) or np.asarray(x).dtype.kind in "biuf" for x in given]
    return np.where(is_number, given, np.nan).astype(np.float32)


def _in_shape(space: ArgumentSpec, given: Any) -> Any:
    if given.shape != space.shape and not given.size == len(space.low) == 1:
        raise Misfit(f"has shape {given.shape}, but its space has shape {space.shape}")
    return given.reshape(-1)


def _is_inside(space: ArgumentSpec, given: Any) -> Any:
    inside = (given >= np.float32(space.low)) & (given <= np.float32(space.high))
    return (inside if space.dtype.startswith("float") else inside & (given == given.round())).all()
