"""JAX's elementwise primitives as ONNX operators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from subgoal.exporting.nodes import Node, Value, elementwise, expand, is_all, onnx_type, unreshaped

Rule = Callable[..., Any]
"""From a primitive's inputs and parameters to its output, or to None if it has no translation."""

_SAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Sign Sin Sinh Sqrt"
)
_COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater"}


def _plain(op: str) -> Rule:
    return lambda *inputs, **_: elementwise(op, *inputs)


def _binary(op: str, neutral: float, absorbing: float | None, a: Value, b: Value) -> Value:
    """For an operator whose inputs may be swapped."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    for one, other in (a, b), (b, a):
        if is_all(one, neutral):
            return expand(other, shape)
        if absorbing is not None and is_all(one, absorbing):
            return expand(one, shape)
    return wrapped(elementwise(op, a, b))


def wrapped(x: Value) -> Value:
    """An unsigned number is held in more bits, so it does not overflow by itself."""
    return elementwise("BitwiseAnd", np.array(2**32 - 1), x) if x.dtype == "uint32" else x


def add(a: Value, b: Value, **_: Any) -> Value:
    return _binary("Add", 0, None, a, b)


def multiply(a: Value, b: Value, **_: Any) -> Value:
    return _binary("Mul", 1, 0, a, b)


def subtract(a: Value, b: Value, **_: Any) -> Value:
    if unreshaped(a) is unreshaped(b) and a.shape == b.shape:
        return np.zeros(a.shape, a.dtype)
    return add(a, b) if is_all(b, 0) else wrapped(elementwise("Sub", a, b))


def _divide(a: Value, b: Value, **_: Any) -> Value:
    return multiply(a, b) if is_all(b, 1) else elementwise("Div", a, b)


def _and(a: Value, b: Value) -> Value:
    return _binary("And", True, False, a, b) if a.dtype == bool else elementwise("BitwiseAnd", a, b)


def _or(a: Value, b: Value) -> Value:
    return _binary("Or", False, True, a, b) if a.dtype == bool else elementwise("BitwiseOr", a, b)


def _xor(a: Value, b: Value) -> Value:
    return elementwise("Xor" if a.dtype == bool else "BitwiseXor", a, b)


def _not(x: Value) -> Value:
    if isinstance(x, np.ndarray):
        return np.asarray(~x)
    if x.op == "Not":
        return x.inputs[0]
    return wrapped(elementwise("Not" if x.dtype == bool else "BitwiseNot", x))


def _compare(op: str, a: Value, b: Value) -> Value:
    if a.dtype == bool and op == "Greater":
        return _and(a, _not(b))
    if a.dtype == bool:
        a, b = cast(a, "int32"), cast(b, "int32")
    return elementwise(op, a, b, dtype=bool)


def select(which: Value, *cases: Value) -> Value:
    if len(cases) != 2 or which.dtype != bool:
        chosen = cases[0]
        for number, case in enumerate(cases[1:], 1):
            chosen = select(_compare("Equal", which, np.array(number, which.dtype)), chosen, case)
        return chosen
    (no, yes), shape = cases, np.broadcast_shapes(which.shape, cases[0].shape)
    if is_all(which, True) or is_all(which, False) or no is yes:
        return expand(yes if is_all(which, True) else no, shape)
    if yes.dtype == bool:
        return _or(_and(which, yes), _and(_not(which), no))
    return elementwise("Where", which, yes, no)


def cast(x: Value, new_dtype: Any, **_: Any) -> Value:
    if x.dtype == (dtype := np.dtype(new_dtype)):
        return x
    if isinstance(x, np.ndarray):
        return x.astype(dtype)
    return wrapped(elementwise("Cast", x, dtype=dtype, to=onnx_type(dtype)))


def _with_one(op: str, x: Value) -> Value:
    return elementwise(op, x, np.ones((), x.dtype))


def _round(x: Value, rounding_method: Any) -> Value | None:
    return (
        elementwise("Round", x) if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN else None
    )


def _shift_right(x: Value, bits: Value) -> Value | None:
    if isinstance(bits, Node) or x.dtype != "uint32":
        return None
    return elementwise("Div", x, np.asarray(2 ** bits.astype("int64")), dtype=x.dtype)


def _power(x: Value, y: Any) -> Value:
    exponent = cast(y, x.dtype) if isinstance(y, Node) else np.asarray(y, x.dtype)
    return elementwise("Pow", x, exponent)


ARITHMETIC: dict[str, Rule] = {
    **{op.lower(): _plain(op) for op in (*_SAME.split(), "Tan", "Tanh")},
    **{name: partial(_compare, op) for name, op in _COMPARISONS.items()},
    "ge": lambda a, b: _compare("LessOrEqual", b, a),
    "ne": lambda a, b: _not(_compare("Equal", a, b)),
    "add": add,
    "add_any": add,
    "sub": subtract,
    "mul": multiply,
    "div": _divide,
    "rem": lambda a, b: elementwise("Mod", a, b, fmod=1),
    "pow": _power,
    "integer_pow": _power,
    "square": lambda x: multiply(x, x),
    "rsqrt": lambda x, **_: elementwise("Reciprocal", elementwise("Sqrt", x)),
    "log1p": lambda x, **_: elementwise("Log", _with_one("Add", x)),
    "expm1": lambda x, **_: _with_one("Sub", elementwise("Exp", x)),
    "exp2": lambda x, **_: elementwise("Pow", np.array(2, x.dtype), x),
    "erfc": lambda x, **_: elementwise("Sub", np.ones((), x.dtype), elementwise("Erf", x)),
    "logistic": _plain("Sigmoid"),
    "is_finite": lambda x: _compare("Less", elementwise("Abs", x), np.array(np.inf, x.dtype)),
    "round": _round,
    "max": lambda a, b: _or(a, b) if a.dtype == bool else elementwise("Max", a, b),
    "min": lambda a, b: _and(a, b) if a.dtype == bool else elementwise("Min", a, b),
    "clamp": lambda low, x, high: elementwise("Min", elementwise("Max", x, low), high),
    "and": _and,
    "or": _or,
    "xor": _xor,
    "not": _not,
    "shift_right_logical": _shift_right,
    "select_n": select,
    "convert_element_type": cast,
    **dict.fromkeys(("copy", "stop_gradient", "name"), lambda x, **_: x),
}
