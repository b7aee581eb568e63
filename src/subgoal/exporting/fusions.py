"""Functions of JAX's own that take many primitives, and one ONNX operator."""

import numpy as np

from subgoal.exporting.arithmetic import Rule, cast
from subgoal.exporting.nodes import LARGEST_TABLE, Node, Value, elementwise, look_up, node


def _layer_norm(x: Value, *options: Value) -> Value | None:
    if x.ndim != 1 or options:
        return None
    return node(
        "LayerNormalization", [x, np.ones(x.shape, x.dtype)], x.shape, x.dtype, epsilon=1e-5
    )


def _remainder(x: Value, divisor: Value) -> Value | None:
    if (
        isinstance(divisor, Node)
        or x.ndim
        or divisor.ndim
        or not x.dtype == divisor.dtype == "int32"
    ):
        return None
    if not 0 < divisor <= LARGEST_TABLE:
        return None
    return look_up(np.arange(int(divisor), dtype="int32"), elementwise("Mod", x, divisor))


FUSIONS: dict[str, Rule] = {
    "relu": lambda x: elementwise("Relu", x) if x.dtype == "float32" else None,
    "softplus": lambda x: elementwise("Softplus", cast(x, "float32")),
    "standardize": _layer_norm,
    "remainder": _remainder,
}
