"""Finds where an observation may show a goal's argument, such as the position of a target.

The meta-controller can then point at that, and need not learn to copy it digit by digit.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from subgoal.tasks.converting import stack
from subgoal.tasks.spaces import pick
from subgoal.tasks.spec import ArgumentSpec, ArraySpec

_MOST_POINTERS = 8
LARGEST_POINTED_INTO = 256
_MOSTLY = 0.9


def find_pointers(
    space: ArgumentSpec, parts: Sequence[ArraySpec], observations: Sequence[Any], rows: np.ndarray
) -> tuple[tuple[int, int], ...]:
    """Each is a part and a start. `rows` are from `achieved_row`, for those `observations`."""
    found = []
    holds, achieved = rows[:, 0] > 0, rows[:, 1 : 1 + space.size]
    for place, shown, whole in _stretches(space, parts, observations):
        inside = np.all((shown >= space.low) & (shown <= space.high), axis=1).mean() >= _MOSTLY
        # Where the agent already is says nothing of where to go.
        itself = holds.mean() >= _MOSTLY and np.allclose(shown[holds], achieved[holds], atol=1e-6)
        if inside and not itself:
            # A target seldom moves within an episode.
            found.append((not whole, np.any(shown[1:] != shown[:-1], axis=1).mean(), place))
    return tuple(place for *_, place in sorted(found)[:_MOST_POINTERS])


def _stretches(
    space: ArgumentSpec, parts: Sequence[ArraySpec], observations: Sequence[Any]
) -> Iterator[tuple[tuple[int, int], np.ndarray, bool]]:
    """As long as the argument, with their values, and whether each is a whole array."""
    for number, part in enumerate(parts):
        size = int(np.prod(part.shape))
        readable = part.kind == "numbers" or (part.kind == "categories" and not part.prescaled)
        # Small codes are everywhere, so a stretch of them is seldom an argument.
        if readable and space.size <= size <= (
            LARGEST_POINTED_INTO if space.within else space.size
        ):
            seen = stack(part, [pick(each, part.path) for each in observations]).reshape(-1, size)
            windows = sliding_window_view(seen.astype(float), space.size, axis=1)
            for start in range(size - space.size + 1):
                yield (number, start), windows[:, start], size == space.size
