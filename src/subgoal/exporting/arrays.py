"""JAX's primitives that rearrange, reduce or multiply whole arrays, as ONNX operators.

Each rule gets the output's `shape` among its parameters.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from subgoal.exporting.arithmetic import Rule, cast, wrapped
from subgoal.exporting.nodes import (
    Node,
    Shape,
    Value,
    as_index,
    expand,
    ints,
    look_up,
    node,
    reshape,
    transpose,
)

_PAST_THE_START = -(2**62)


def _take(x: Value, places: Value, *, shape: Shape, axis: int) -> Value:
    return node("Gather", [x, as_index(places)], shape, x.dtype, axis=axis)


def _put(x: Value, places: Value, values: Value, *, shape: Shape, add: bool) -> Value:
    return node(
        "ScatterElements", [x, places, values], shape, x.dtype, reduction="add" if add else "none"
    )


def _broadcast(x: Value, *, shape: Shape, broadcast_dimensions: Shape, **_: Any) -> Value:
    sides = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return expand(reshape(x, tuple(sides.get(axis, 1) for axis in range(len(shape)))), shape)


def _reshape(x: Value, *, shape: Shape, dimensions: Shape | None, **_: Any) -> Value:
    return reshape(transpose(x, dimensions) if dimensions else x, shape)


def _slice(
    x: Value, *, shape: Shape, start_indices: Shape, limit_indices: Shape, strides: Shape | None
) -> Value:
    first = x.inputs[0] if isinstance(x, Node) and x.op == "Concat" else x
    for whole in x, first:
        if whole.shape == shape == tuple(limit_indices):
            return whole
    bounds = start_indices, limit_indices, range(x.ndim), strides or [1] * x.ndim
    return node("Slice", [x, *map(ints, bounds)], shape, x.dtype)


def _reverse(x: Value, *, shape: Shape, dimensions: Shape) -> Value:
    each = np.ones(len(dimensions), "int64")
    return node(
        "Slice", [x, -each, _PAST_THE_START * each, ints(dimensions), -each], shape, x.dtype
    )


def _split(x: Value, *, sizes: Shape, axis: int, **_: Any) -> list[Value]:
    if len(sizes) == 1:
        return [x]
    shapes = ((*x.shape[:axis], int(size), *x.shape[axis + 1 :]) for size in sizes)
    given = x, ints(sizes)
    return [Node("Split", given, own, x.dtype, {"axis": axis}, n) for n, own in enumerate(shapes)]


def _top(x: Value, *, shape: Shape, k: int, axis: int, **_: Any) -> list[Value]:
    """Both break ties in favour of the earlier place."""
    given, attributes = (x, ints([k])), {"axis": axis}
    places = Node("TopK", given, shape, np.dtype("int64"), attributes, 1)
    return [Node("TopK", given, shape, x.dtype, attributes), cast(places, "int32")]


def _unstack(x: Value, *, shape: Shape, axis: int) -> list[Value]:
    return [reshape(each, shape) for each in _split(x, sizes=(1,) * x.shape[axis], axis=axis)]


def _concatenate(*arrays: Value, shape: Shape, dimension: int) -> Value:
    filled = [x for x in arrays if x.size]
    return (
        node("Concat", filled, shape, filled[0].dtype, axis=dimension) if filled[1:] else filled[0]
    )


def _stack(*arrays: Value, shape: Shape, axis: int) -> Value:
    each = [reshape(x, (*shape[:axis], 1, *shape[axis + 1 :])) for x in arrays]
    return _concatenate(*each, shape=shape, dimension=axis)


def _tile(x: Value, *, shape: Shape, reps: Shape) -> Value:
    return node("Tile", [x, ints(reps)], shape, x.dtype)


def _pad(x: Value, fill: Value, *, shape: Shape, padding_config: Sequence[Shape]) -> Value | None:
    before, after, between = zip(*padding_config, strict=True)
    if any(between):
        return None
    return (
        node("Pad", [x, ints(before + after), fill], shape, x.dtype) if any(before + after) else x
    )


def _reduction(op: str) -> Rule:
    def reduce(x: Value, *, shape: Shape, axes: Shape, **_: Any) -> Value:
        if x.size == math.prod(shape):
            return reshape(x, shape)
        return wrapped(node(op, [x, ints(axes)], shape, x.dtype, keepdims=0))

    return reduce


def _position(op: str) -> Rule:
    def find(x: Value, *, shape: Shape, axes: Shape, index_dtype: Any) -> Value:
        x = cast(x, "int32") if x.dtype == bool else x
        place = node(op, [x], shape, "int64", axis=axes[0], keepdims=0)
        return (
            cast(place, index_dtype)
            if shape
            else look_up(np.arange(x.size, dtype=index_dtype), place)
        )

    return find


def _cumulative_sum(x: Value, *, shape: Shape, axis: int, reverse: bool) -> Value:
    return wrapped(node("CumSum", [x, np.array(axis)], shape, x.dtype, reverse=int(reverse)))


def _dot(a: Value, b: Value, *, shape: Shape, dimension_numbers: Any, **_: Any) -> Value | None:
    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    if a.dtype != b.dtype or a.dtype not in ("float32", "int32"):
        return None
    if (summed_a, summed_b, batch_a) == ((a.ndim - 1,), (0,), ()) and b.ndim <= 2:
        return node("MatMul", [a, b], shape, a.dtype)

    def as_matrices(x: Value, batch: Shape, summed: Shape, sums_rows: bool) -> Value:
        free = [axis for axis in range(x.ndim) if axis not in (*batch, *summed)]
        groups = (batch, summed, free) if sums_rows else (batch, free, summed)
        sides = tuple(math.prod(x.shape[axis] for axis in group) for group in groups)
        return reshape(transpose(x, [axis for group in groups for axis in group]), sides)

    a, b = as_matrices(a, batch_a, summed_a, False), as_matrices(b, batch_b, summed_b, True)
    return reshape(node("MatMul", [a, b], (*a.shape[:2], b.shape[2]), a.dtype), shape)


def _convolve(x: Value, kernel: Value, *, shape: Shape, **given: Any) -> Value | None:
    if given["batch_group_count"] > 1 or max(given["lhs_dilation"]) > 1:
        return None
    of_x, of_kernel, of_output = given["dimension_numbers"]
    before, after = zip(*given["padding"], strict=True)
    output = node(
        "Conv",
        [transpose(x, of_x), transpose(kernel, of_kernel)],
        tuple(shape[axis] for axis in of_output),
        x.dtype,
        strides=given["window_strides"],
        dilations=given["rhs_dilation"],
        pads=before + after,
        group=given["feature_group_count"],
    )
    return transpose(output, np.argsort(of_output).tolist())


MOVES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda x, shape, **_: reshape(x, shape),
    "transpose": lambda x, permutation, **_: transpose(x, permutation),
    "slice": _slice,
    "rev": _reverse,
    "split": _split,
    "unstack": _unstack,
    "top_k": _top,
    "concatenate": _concatenate,
    "stack": _stack,
    "tile": _tile,
    "pad": _pad,
    "take": _take,
    "put": _put,
}
ARRAYS: dict[str, Rule] = MOVES | {
    "reduce_sum": _reduction("ReduceSum"),
    "reduce_prod": _reduction("ReduceProd"),
    **dict.fromkeys(("reduce_max", "reduce_or"), _reduction("ReduceMax")),
    **dict.fromkeys(("reduce_min", "reduce_and"), _reduction("ReduceMin")),
    "argmax": _position("ArgMax"),
    "argmin": _position("ArgMin"),
    "cumsum": _cumulative_sum,
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
}
