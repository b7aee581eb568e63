"""Checks the space that a goal declares for its argument."""

import math
import numbers
from typing import Any

import numpy as np
from gymnasium import spaces

from subgoal.errors import UsageError
from subgoal.tasks.spec import ArgumentSpec

_MOST_ELEMENTS = 32
_MOST_VALUES = 1024
_FINEST = 1e-6
"""As a share of the largest bound. Arguments are held in 32 bits."""


def read_argument_space(space: Any, within: Any, owner: str) -> ArgumentSpec:
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        low, high = space.start, space.start + (counts - 1)
    else:
        raise UsageError(
            f"`space` of {owner} is {space!r}. Give a Discrete, MultiDiscrete or Box space."
        )
    if np.ndim(low) > 1 or not 0 < np.size(low) <= _MOST_ELEMENTS:
        raise UsageError(
            f"`space` of {owner} has shape {np.shape(low)}. Give it one axis, with 1 to "
            f"{_MOST_ELEMENTS} elements."
        )
    bounds = [tuple(np.ravel(each).astype(float).tolist()) for each in (low, high)]
    largest = float(np.abs(bounds).max())
    if isinstance(space, spaces.Box):
        _check_box(space, within, owner)
        within = float(within)
    else:
        _check_discrete(int(np.max(counts)), within, owner)
    if (within or 1) < _FINEST * largest:
        raise UsageError(
            f"`space` of {owner} reaches {largest:g}, where steps of {within or 1:g} are too fine "
            "to tell apart. Bring its bounds nearer to zero."
        )
    return ArgumentSpec(np.shape(low), np.dtype(space.dtype).name, bounds[0], bounds[1], within)


def _check_box(space: spaces.Box, within: Any, owner: str) -> None:
    if not space.is_bounded():
        raise UsageError(
            f"`space` of {owner} has infinite bounds, so no argument can be chosen from it. "
            "Give the Box finite ones, around all that can be achieved."
        )
    if not (isinstance(within, numbers.Real) and 0 < float(within) < math.inf):
        raise UsageError(
            f"`within` of {owner} is {within!r}. A Box needs it: give the distance, above 0, at "
            "which an argument counts as reached."
        )


def _check_discrete(most: int, within: Any, owner: str) -> None:
    if within is not None:
        raise UsageError(f"`within` of {owner} is for a Box. A discrete argument has to be equal.")
    if most > _MOST_VALUES:
        raise UsageError(
            f"`space` of {owner} has an element with {most:,} values; the limit is "
            f"{_MOST_VALUES:,}. Split it into a MultiDiscrete space, such as row and column."
        )
