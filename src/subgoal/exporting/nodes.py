"""The values of a graph under construction: constants, and nodes that are ONNX operators.

A runtime spends about as long on starting a node as on a small one's work, so the functions here
leave out whatever nodes they can.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

Shape = tuple[int, ...]
INPUT, REFUSED = "Input", "Refused"
"""Operators of our own. The second is an error only if an output turns out to need it."""
LARGEST_TABLE = 100_000


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[Value, ...]
    shape: Shape
    dtype: np.dtype
    attributes: dict[str, Any] = field(default_factory=dict)
    output: int = 0
    """Which of the operator's outputs it is."""
    age: int = field(default_factory=itertools.count().__next__)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)


Value = Node | np.ndarray


def node(op: str, inputs: Sequence[Value], shape: Shape, dtype: Any, **attributes: Any) -> Node:
    return Node(op, tuple(inputs), tuple(shape), np.dtype(dtype), attributes)


def stored_type(dtype: np.dtype) -> np.dtype:
    """Few operators take unsigned numbers."""
    return np.dtype("int64") if dtype == "uint32" else dtype


def onnx_type(dtype: np.dtype) -> int:
    return np_dtype_to_tensor_dtype(stored_type(dtype))


def ints(values: Iterable[int]) -> np.ndarray:
    return np.array(list(values), "int64")


def is_all(x: Value, number: float) -> bool:
    return isinstance(x, np.ndarray) and bool(np.all(x == number))


def ancestors(values: Iterable[Value]) -> list[Node]:
    """With those among the values themselves, each after its inputs."""
    found, waiting = set[Node](), list(values)
    while waiting:
        if isinstance(x := waiting.pop(), Node) and x not in found:
            found.add(x)
            waiting += x.inputs
    return sorted(found, key=lambda each: each.age)


def unreshaped(x: Value) -> Value:
    return x.inputs[0] if isinstance(x, Node) and x.op == "Reshape" else x


def reshape(x: Value, shape: Shape) -> Value:
    if isinstance(x, np.ndarray):
        return x.reshape(shape)
    if not math.prod(shape):
        return np.zeros(shape, x.dtype)
    source = unreshaped(x)
    return (
        source if source.shape == shape else node("Reshape", [source, ints(shape)], shape, x.dtype)
    )


def expand(x: Value, shape: Shape) -> Value:
    if x.size == math.prod(shape):
        return reshape(x, shape)
    if isinstance(x := reshape(x, x.shape[-len(shape) :]), np.ndarray):
        return np.broadcast_to(x, shape)
    return node("Expand", [x, ints(shape)], shape, x.dtype)


def transpose(x: Value, order: Sequence[int]) -> Value:
    if isinstance(x, np.ndarray):
        return x.transpose(order)
    shape, moved = tuple(x.shape[axis] for axis in order), [a for a in order if x.shape[a] > 1]
    if moved == sorted(moved):
        return reshape(x, shape)
    return node("Transpose", [x], shape, x.dtype, perm=tuple(map(int, order)))


def elementwise(op: str, *inputs: Value, dtype: Any = None, **attributes: Any) -> Value:
    """It works on its inputs as they were before broadcasting, which it does itself."""
    sources = list(map(_unbroadcast, inputs))
    least = np.broadcast_shapes(*(x.shape for x in sources))
    result = node(op, sources, least, dtype or inputs[-1].dtype, **attributes)
    return expand(result, np.broadcast_shapes(*(x.shape for x in inputs)))


def _unbroadcast(x: Value) -> Value:
    if isinstance(x, np.ndarray):
        return np.asarray(x.flat[0]) if is_all(x, x.flat[0]) else x
    if x.op == "Expand" or (x.op == "Reshape" and _sides(x) == _sides(x.inputs[0])):
        return _unbroadcast(x.inputs[0])
    return x


def _sides(x: Value) -> Shape:
    return tuple(itertools.dropwhile(lambda side: side == 1, x.shape))


def look_up(rows: np.ndarray, index: Value) -> Value:
    """Whatever depends on one small whole number alone is worked out in advance, as a table."""
    if np.all(rows == rows[0]):
        return np.asarray(rows[0])
    return node("Gather", [rows, index], rows.shape[1:], rows.dtype)


def table_of(x: Value) -> tuple[np.ndarray, Value] | None:
    """The arguments of `look_up`, if that made `x`."""
    if isinstance(x, Node) and x.op == "Gather" and isinstance(rows := x.inputs[0], np.ndarray):
        return None if x.attributes else (rows, x.inputs[1])
    return None


def as_index(x: Value) -> Value:
    """Without any table that changes nothing."""
    table = table_of(x)
    return table[1] if table and np.array_equal(table[0], np.arange(len(table[0]))) else x
