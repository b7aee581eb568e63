"""The primitives that ONNX has nothing close to, rewritten in JAX with simpler ones."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr, Primitive, jaxpr_as_fun

_LONGEST_LOOP = 256

_take, _put = Primitive("take"), Primitive("put")
"""Indexing with places that are known to be within bounds."""
_take.def_impl(lambda x, places, axis: np.take(x, places, axis))
_take.def_abstract_eval(
    lambda x, places, axis: x.update(shape=(*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]))
)
_put.def_abstract_eval(lambda x, *_, add: x)


def _dynamic_slice(x: Any, *starts: Any, slice_sizes: tuple[int, ...]) -> Any:
    for axis, (start, size) in reversed(list(enumerate(zip(starts, slice_sizes, strict=True)))):
        if room := x.shape[axis] - size:
            places = jnp.clip(start, 0, room).astype(int) + (np.arange(size) if size > 1 else 0)
            x = _take.bind(x, places, axis=axis)
    return x.reshape(slice_sizes)


def _dynamic_update_slice(x: Any, values: Any, *starts: Any) -> Any:
    places = lax.dynamic_slice(_numbered(x), starts, values.shape, allow_negative_indices=False)
    return _put.bind(x.ravel(), places.ravel(), values.ravel(), add=False).reshape(x.shape)


def _numbered(x: Any) -> np.ndarray:
    return np.arange(x.size, dtype="int32").reshape(x.shape)


def _places(x: Any, starts: Any, axes: lax.GatherDimensionNumbers, sizes: Any) -> tuple[Any, Any]:
    """Where a gather reads in the flattened `x`, and whether each place is within bounds."""
    indexed, starts = np.array(axes.start_index_map, int), starts.astype(int)
    strides = np.array([np.prod(x.shape[axis + 1 :]) for axis in indexed], int)
    clipped = jnp.clip(starts, 0, np.subtract(x.shape, sizes)[indexed])
    window = lax.gather(_numbered(x), np.zeros(starts.shape, "int32"), axes, sizes)
    shift, within = (clipped * strides).sum(axis=-1), (clipped == starts).all(axis=-1)
    shift, within = (jnp.expand_dims(each, axes.offset_dims) for each in (shift, within))
    return window + shift, within


def _gather(x: Any, starts: Any, **given: Any) -> Any:
    places, within = _places(x, starts, given["dimension_numbers"], given["slice_sizes"])
    found = _take.bind(x.ravel(), places, axis=0)
    fills = given["mode"] == lax.GatherScatterMode.FILL_OR_DROP
    return jnp.where(within, found, np.array(given["fill_value"], x.dtype)) if fills else found


def _scatter(x: Any, starts: Any, values: Any, *, add: bool, **given: Any) -> Any:
    window, inserted, indexed, *batching = given["dimension_numbers"]
    sides = iter(values.shape[axis] for axis in window)
    sizes = [1 if axis in (*inserted, *batching[0]) else next(sides) for axis in range(x.ndim)]
    axes = lax.GatherDimensionNumbers(window, inserted, indexed, *batching)
    places, within = _places(x, starts, axes, sizes)
    flat = x.ravel()
    if given["mode"] == lax.GatherScatterMode.FILL_OR_DROP and add:
        values = jnp.where(within, values, 0)
    elif given["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
        # What is dropped goes to a spare place at the end.
        flat, places = jnp.pad(flat, (0, 1)), jnp.where(within, places, x.size)
    return _put.bind(flat, places.ravel(), values.ravel(), add=add)[: x.size].reshape(x.shape)


def _pool(combine: Callable, nothing: float, x: Any, **given: Any) -> Any:
    padding = zip(given["padding"], given["base_dilation"], strict=True)
    x = lax.pad(x, np.array(nothing, x.dtype), [(*ends, gap - 1) for ends, gap in padding])
    windows = zip(given["window_dimensions"], given["window_dilation"], strict=True)
    offsets = [range(0, side * gap, gap) for side, gap in windows]
    sides = np.subtract(x.shape, [each[-1] for each in offsets])
    shifted = (
        lax.slice(x, start, start + sides, given["window_strides"])
        for start in itertools.product(*offsets)
    )
    return functools.reduce(combine, shifted)


def _cond(which: Any, *inputs: Any, branches: tuple[Jaxpr, ...], **_: Any) -> Any:
    outputs = zip(*(jaxpr_as_fun(branch)(*inputs) for branch in branches), strict=True)
    return [lax.select_n(which, *cases) for cases in outputs]


def _scan(*inputs: Any, jaxpr: Jaxpr, length: int, reverse: bool, **given: Any) -> Any:
    if length > _LONGEST_LOOP:
        return None
    fixed, carry, xs = map(list, given["ft_in"].update(inputs).unpack())
    outputs, order = list[Any](), -1 if reverse else 1
    for step in range(length)[::order]:
        results = jaxpr_as_fun(jaxpr)(*fixed, *carry, *(x[step] for x in xs))
        carry, outputs = results[: len(carry)], [*outputs, results[len(carry) :]]
    return [*carry, *map(jnp.stack, zip(*outputs[::order], strict=True))]


LOWERINGS: dict[str, Callable[..., Any]] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": functools.partial(_scatter, add=False),
    "scatter-add": functools.partial(_scatter, add=True),
    "reduce_window_sum": functools.partial(_pool, jnp.add, 0),
    "reduce_window_max": functools.partial(_pool, jnp.maximum, -np.inf),
    "cond": _cond,
    "scan": _scan,
}
