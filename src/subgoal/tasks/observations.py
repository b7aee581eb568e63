"""Decides how an observation space is read: as numbers, categories, images and words."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from msgspec.structs import replace

from subgoal.errors import UsageError
from subgoal.tasks.converting import stack
from subgoal.tasks.scaling import compact, scale_image, scale_numbers
from subgoal.tasks.spaces import Path, count_values, leaves, path_name, pick
from subgoal.tasks.spec import ArraySpec
from subgoal.tasks.vocabulary import read_text

MAX_FEATURES = 4_000_000
_MAX_DECLARED_CODES = 32
_SMALL_CODES = 16
_MAX_GRID_SIDE = 40
_MIN_IMAGE_SIDE = 16
_LARGEST_STORED_CODE = 2**23
_ARRAYS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def declared_parts(space: spaces.Space) -> list[ArraySpec]:
    """Each array as its space declares it, before any is seen. Too large a space is refused."""
    arrays = [(path, leaf) for path, leaf in leaves(space) if isinstance(leaf, _ARRAYS)]
    _refuse_if_too_large(sum(math.prod(leaf.shape or ()) for _, leaf in arrays))
    parts = [_declared(path, leaf) for path, leaf in arrays if 0 not in (leaf.shape or ())]
    _refuse_if_too_large(sum(part.features for part in parts))
    return parts


def read_space(
    space: spaces.Space, samples: Sequence[Any], reset: Callable[[], Any]
) -> tuple[list[ArraySpec], list[str]]:
    """The parts of an observation, and the names of the texts that are ignored.

    `samples` are observations from random play. They settle what bounds leave open. `reset` gives
    the first observation of another episode.
    """
    by_path, ignored = dict(leaves(space)), []
    parts = [_settle(part, by_path[part.path], samples) for part in declared_parts(space)]
    for path, leaf in by_path.items():
        if isinstance(leaf, _ARRAYS):
            continue
        if not isinstance(pick(samples[0], path), str):
            raise UsageError(
                f"{path_name(path)} is a {type(leaf).__name__} space, which has no fixed size. "
                "Wrap the environment so that it gives a Box, Discrete, Text, Tuple or Dict."
            )
        if text := read_text(path, leaf, samples, reset):
            parts.append(text)
        else:
            ignored.append(path_name(path))
    if not parts:
        raise UsageError("The observation never changes. Give the agent something to see.")
    _refuse_if_too_large(sum(part.features for part in parts))
    return parts, ignored


def _refuse_if_too_large(features: int) -> None:
    if features > MAX_FEATURES:
        raise UsageError(
            f"The observation has {features:,} features; the limit is {MAX_FEATURES:,}. "
            "Shrink it, or split a large Discrete space into a MultiDiscrete one."
        )


def _declared(path: Path, space: Any) -> ArraySpec:
    shape = tuple(map(int, space.shape))

    def categories(first: Any, counts: Any) -> ArraySpec:
        offset, scale = compact(first), compact(np.asarray(counts, float))
        far = max(map(abs, offset)) > _LARGEST_STORED_CODE
        return ArraySpec(
            path, "categories", shape, "int32", offset, scale, declared=True, prescaled=far
        )

    if isinstance(space, spaces.Discrete):
        return categories(space.start, space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return categories(space.start, space.nvec)
    if isinstance(space, spaces.MultiBinary) or space.dtype == bool:
        return ArraySpec(path, "numbers", shape, "uint8")
    if _may_be_codes(space) and (counts := count_values(space)).max() <= _MAX_DECLARED_CODES:
        return categories(space.low, counts)
    dtype = "uint8" if space.dtype == np.uint8 else "float32"
    wide = not np.can_cast(space.dtype, np.float32)
    return ArraySpec(path, "numbers", shape, dtype, squashed=wide, prescaled=wide)


def _may_be_codes(box: spaces.Box) -> bool:
    small = len(box.shape) < 2 or max(box.shape) <= _MAX_GRID_SIDE
    return box.low.dtype.kind in "iu" and small and count_values(box).max() > 2


def _settle(part: ArraySpec, space: Any, samples: Sequence[Any]) -> ArraySpec:
    if not isinstance(space, spaces.Box) or space.dtype == bool:
        return part
    seen = stack(part, [pick(sample, part.path) for sample in samples])
    if part.kind == "categories":
        return _centred(part, seen)
    codes = _may_be_codes(space) and len(part.shape) > 1 and np.all(seen % 1 == 0)
    if codes and seen.min() >= 0 and 0 < seen.max() < _SMALL_CODES:
        grid = ArraySpec(
            part.path, "categories", part.shape, part.dtype, scale=(float(_SMALL_CODES),)
        )
        return _centred(grid, seen)
    sides = [min(pair) for pair in itertools.pairwise(part.shape)]
    if max(sides, default=0) >= _MIN_IMAGE_SIDE:
        image = replace(part, kind="image", rows_axis=int(np.argmax(sides)))
        return scale_image(image, space, seen.astype(np.float64))
    return scale_numbers(part, space, seen.astype(np.float64))


def is_usual_grid(part: ArraySpec) -> bool:
    return len(part.shape) > 1 and (part.offset, part.scale) == ((0,), (_SMALL_CODES,))


def _centred(part: ArraySpec, seen: np.ndarray) -> ArraySpec:
    first = np.array(part.offset)
    codes = (seen.reshape(len(seen), -1).astype(first.dtype) - first).astype(int)
    counts = np.broadcast_to(np.array(part.scale, int), codes.shape[1])
    features = np.cumsum(counts) - counts + codes
    shares = np.bincount(features.ravel(), minlength=part.features) / len(seen)
    return replace(part, frequencies=tuple(shares.round(2).tolist()))


def describe_part(part: ArraySpec) -> str:
    """How a part is read, in words."""
    count = math.prod(part.shape)
    if part.kind == "image":
        rows, columns = part.shape[part.rows_axis : part.rows_axis + 2]
        where = "first" if part.rows_axis else "last"
        channels = count // (rows * columns)
        layout = "grey" if channels == 1 else f"{channels} channels, {where}"
        units = f", in {len(part.scale):,} different units" * (len(part.scale) > 1)
        return f"a {rows}×{columns} image ({layout}){units}"
    if part.kind == "words":
        return f"text of up to {count} words, with a vocabulary of {len(part.words):,}"
    if part.kind == "categories":
        return f"{count} code{'s' * (count > 1)}, read as categories: {part.features} features"
    scaled = (part.offset, part.scale) != ((0,), (1,))
    return f"{count} number{'s' * (count > 1)}{', rescaled' * scaled}"
