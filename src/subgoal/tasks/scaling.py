"""Finds the offsets and scales that bring an observation's numbers near 1, and applies them."""

from typing import Any

import numpy as np
from gymnasium import spaces
from msgspec.structs import replace

from subgoal.tasks.spec import ArraySpec

_SAFE_IN_32_BITS = 1e12
_OUTLYING = 1000
"""A deviation so many times the smaller values comes from outliers, such as 1e30 for "no hit"."""
_OTHER_UNIT = 30
"""Rows, columns or channels whose sizes differ by this factor are in different units."""
_ROUNDING_NOISE = 1e-6
_JITTER = 1e-3
_BRIGHTEST = 255


def standardise(part: ArraySpec, values: Any) -> Any:
    """`values` are floats that end in the part's shape, in NumPy or traced."""
    if (part.offset, part.scale) != ((0,), (1,)):
        offset, scale = (lay_out(part, each, values.dtype) for each in (part.offset, part.scale))
        values = (values - offset) / scale
    if not part.squashed:
        return values
    xp, largest = values.__array_namespace__(), np.finfo(values.dtype).max / 4
    return xp.asinh(xp.clip(values, -largest, largest))


def unstandardise(part: ArraySpec, values: Any) -> Any:
    offset, scale = (lay_out(part, each, values.dtype) for each in (part.offset, part.scale))
    return (values.__array_namespace__().sinh(values) if part.squashed else values) * scale + offset


def lay_out(part: ArraySpec, entries: tuple[Any, ...], dtype: Any = None) -> np.ndarray:
    """An offset or a scale, shaped to broadcast against the part."""
    shape = [1 if axis in part.shared_axes else size for axis, size in enumerate(part.shape)]
    return np.array(entries, dtype).reshape(shape if len(entries) > 1 else ())


def compact(values: Any) -> tuple[Any, ...]:
    flat = np.ravel(values)
    return tuple((flat[:1] if np.all(flat == flat[0]) else flat).tolist())


def scale_numbers(part: ArraySpec, space: spaces.Box, seen: np.ndarray) -> ArraySpec:
    """Each element gets its own, apart from those along `shared_axes`."""
    shared = [axis + 1 for axis in part.shared_axes]
    pooled = np.moveaxis(seen, shared, range(1, len(shared) + 1))
    columns = pooled.reshape(int(np.prod(pooled.shape[: len(shared) + 1])), -1)
    offset, scale = map(compact, _fit(columns, precision=1e-15 if part.prescaled else 1e-7))
    flags = (offset, scale) == ((0,), (1,)) and space.low.min() >= -1 and space.high.max() <= 1
    extreme = not 1 / _SAFE_IN_32_BITS < min(scale) <= max(scale) < _SAFE_IN_32_BITS
    prescaled = part.prescaled or extreme
    return replace(part, offset=offset, scale=scale, squashed=not flags, prescaled=prescaled)


def with_jitter_ignored(part: ArraySpec, within: float) -> ArraySpec:
    """Random play seldom touches a thing that is to be moved, so it shows only how that trembles
    at rest. Such numbers are measured in the distance `within` which a position is reached."""
    if part.kind != "numbers":
        return part
    scale = np.array(part.scale)
    return replace(part, scale=compact(np.where(scale < min(_JITTER, within), within, scale)))


def scale_image(part: ArraySpec, space: spaces.Box, seen: np.ndarray) -> ArraySpec:
    """One scale suits a convolution best, so it is shared along every axis that is in one unit."""
    low, high = float(space.low.min()), float(space.high.max())
    brightest, ranges = np.abs(seen).max(axis=0), np.ptp(seen / 2, axis=0)
    picture = -1 <= low <= seen.min() and high / _BRIGHTEST < brightest.max() <= high <= _BRIGHTEST
    # A picture's pixels may hardly vary, so there only their brightness tells of a unit.
    sizes = [(ranges > 0) * brightest] if picture else [(ranges > 0) * brightest, ranges]
    axes = range(len(part.shape))
    shared = tuple(
        axis
        for axis in axes
        if not any(_uneven(size.max(tuple({*axes} - {axis})), _OTHER_UNIT) for size in sizes)
    )
    if not picture:
        scattered = len(shared) == len(axes) and _uneven(ranges, _OTHER_UNIT**3)
        return scale_numbers(replace(part, shared_axes=() if scattered else shared), space, seen)
    over, even = (0, *(axis + 1 for axis in shared)), len(shared) == len(axes)
    faintest = high / 8 if even and part.dtype == "uint8" else high / _BRIGHTEST
    contrast = np.maximum(seen.std(over), faintest)
    offset, scale = compact(seen.mean(over)), compact(2 * contrast)
    # Only bytes are sure to keep within their bounds.
    squashed = not (even and part.dtype == "uint8")
    return replace(part, offset=offset, scale=scale, shared_axes=shared, squashed=squashed)


def _uneven(sizes: np.ndarray, factor: float) -> bool:
    return bool(sizes.max() / factor > sizes.min(where=sizes > 0, initial=np.inf))


def _fit(columns: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each column. Flags are left as they are."""
    sizes = np.abs(columns)
    largest = sizes.max(axis=0)
    # Squares of the raw values could overflow.
    unit = 2.0 ** (np.frexp(largest)[1] - 1)
    mean, deviation = (columns / unit).mean(axis=0) * unit, (columns / unit).std(axis=0) * unit
    constant = (deviation <= precision * np.abs(mean)) | np.all(columns == columns[0], axis=0)
    scale = np.where(constant, np.maximum(np.abs(mean), 1), deviation)
    meant = sizes > _ROUNDING_NOISE * np.minimum(largest, 1)
    smallest = sizes.min(axis=0, where=meant, initial=np.inf)
    for index in np.flatnonzero(deviation / _OUTLYING > smallest):
        small = np.quantile(np.unique(sizes[meant[:, index], index]), 0.25, method="lower")
        if deviation[index] / _OUTLYING > small:
            # asinh is then a logarithm, which keeps values of every size apart.
            mean[index], scale[index] = 0, small
    flag = ((columns == 0) | (columns == 1)).all(axis=0)
    return np.where(flag, 0, mean), np.where(flag, 1, scale)
