"""Decides how an observation space is read: as numbers, categories and images."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from gymnasium import spaces

from subgoal.errors import UsageError
from subgoal.settings.outline import Part

Path = tuple[str | int, ...]

MAX_FEATURES = 4_000_000
_MAX_DECLARED_CODES = 32
_SMALL_CODES = 16
_MAX_GRID_SIDE = 40
_MIN_IMAGE_SIDE = 16


def read_space(space: spaces.Space, samples: Sequence[Any]) -> tuple[list[Part], list[str]]:
    """The parts of an observation, and the names of those ignored because they are text.

    `samples` are observations from random play. They settle what bounds leave open.
    """
    parts, ignored = [], []
    for path, leaf in _leaves(space, ()):
        values = [pick(sample, path) for sample in samples]
        if isinstance(values[0], str):
            ignored.append(path_name(path))
        else:
            parts.append(_read_leaf(path, leaf, values))
    if not parts:
        raise UsageError("The observation is only text. Wrap the environment to give numbers.")
    if (features := sum(part.features for part in parts)) > MAX_FEATURES:
        raise UsageError(
            f"The observation has {features:,} features; the limit is {MAX_FEATURES:,}. "
            "Shrink it, or split a large Discrete space into a MultiDiscrete one."
        )
    return parts, ignored


def pick(observation: Any, path: Path) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def path_name(path: Path) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def _leaves(space: spaces.Space, path: Path) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, child in children:
            yield from _leaves(child, (*path, key))
    else:
        yield path, space


def _read_leaf(path: Path, space: spaces.Space, values: Sequence[Any]) -> Part:
    supported = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    if not isinstance(space, supported):
        raise UsageError(
            f"{path_name(path)} is a {type(space).__name__} space, which has no fixed size. "
            "Wrap the environment so that it gives a Box, Discrete, Tuple or Dict."
        )
    shape = tuple(map(int, space.shape or ()))
    for value in values:
        if np.shape(value) != shape:
            raise UsageError(
                f"{path_name(path)} has shape {np.shape(value)}, but its space says {shape}. "
                "Make the two agree."
            )

    def part(kind: Any, dtype: str, offset: Any = 0, scale: Any = 1, rows_axis: int = 0) -> Part:
        fields = {"offset": _compact(offset), "scale": _compact(scale), "rows_axis": rows_axis}
        return Part(path=path, kind=kind, shape=shape, dtype=dtype, **fields)  # type: ignore[arg-type]

    if isinstance(space, spaces.Discrete):
        return part("categories", "int32", space.start, space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return part("categories", "int32", space.start, space.nvec)
    if isinstance(space, spaces.MultiBinary) or space.dtype == bool:
        return part("numbers", "uint8")

    seen = np.asarray(values, np.float64)
    whole, bytes_ = np.issubdtype(space.dtype, np.integer), space.dtype == np.uint8
    span = space.high.astype(np.float64) - space.low + 1
    small = max(shape, default=1) <= _MAX_GRID_SIDE
    if whole and span.max() > 2 and (small or len(shape) < 2):
        if span.max() <= _MAX_DECLARED_CODES:
            return _centred(part("categories", "int32", space.low, span), seen)
        if len(shape) > 1 and seen.min() >= 0 and 0 < seen.max() < _SMALL_CODES:
            return _centred(
                part("categories", "uint8" if bytes_ else "int32", 0, _SMALL_CODES), seen
            )
    dtype = "uint8" if bytes_ else "float32"
    sides = [min(pair) for pair in itertools.pairwise(shape)]
    if max(sides, default=0) >= _MIN_IMAGE_SIDE:
        contrast = max(seen.std(), space.high.max() / 8 if bytes_ else 0) or 1
        return part("image", dtype, seen.mean(), 2 * contrast, rows_axis=int(np.argmax(sides)))
    if bytes_:
        return part("numbers", dtype, 0, np.maximum(space.high, 1))
    return part("numbers", dtype, *_standardise(seen))


def _centred(part: Part, seen: np.ndarray) -> Part:
    codes = seen.reshape(len(seen), -1) - part.offset
    counts = np.broadcast_to(np.array(part.scale, "int32"), codes.shape[1])
    shares = [np.mean(codes[:, [n]] == np.arange(count), axis=0) for n, count in enumerate(counts)]
    return msgspec.structs.replace(
        part, frequencies=tuple(np.concatenate(shares).round(2).tolist())
    )


def _standardise(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset and scale that bring each number near 1. Flags are left as they are."""
    mean, deviation = seen.mean(axis=0), seen.std(axis=0)
    flag = np.isin(seen, (0, 1)).all(axis=0)
    constant = deviation <= 1e-7 * np.abs(mean)
    scale = np.where(constant, np.maximum(np.abs(mean), 1), deviation)
    return np.where(flag, 0, mean), np.where(flag, 1, scale)


def _compact(values: Any) -> tuple[float, ...]:
    flat = np.asarray(values, np.float64).ravel()
    return tuple((flat[:1] if np.all(flat == flat[0]) else flat).tolist())


def describe_part(part: Part) -> str:
    """How a part is read, in words."""
    count = math.prod(part.shape)
    if part.kind == "image":
        rows, columns = part.shape[part.rows_axis : part.rows_axis + 2]
        where = "first" if part.rows_axis else "last"
        channels = count // (rows * columns)
        layout = "grey" if channels == 1 else f"{channels} channels, {where}"
        return f"a {rows}×{columns} image ({layout})"
    if part.kind == "categories":
        return f"{count} code{'s' * (count > 1)}, read as categories: {part.features} features"
    scaled = (part.offset, part.scale) != ((0,), (1,))
    return f"{count} number{'s' * (count > 1)}{', rescaled' * scaled}"
