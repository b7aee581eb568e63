"""Traces a JAX function, and replays it on the values of an ONNX graph."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import equinox
import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Var
from jaxtyping import PyTree

import subgoal
from subgoal.compiling import usual_promotion
from subgoal.exporting.arithmetic import ARITHMETIC, Rule, cast
from subgoal.exporting.arrays import ARRAYS, MOVES
from subgoal.exporting.complex_numbers import Pair, on_pairs
from subgoal.exporting.lowering import LOWERINGS
from subgoal.exporting.nodes import REFUSED, Node, Value, elementwise, look_up, node, table_of

_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2"}
_TYPES = {"bool", "int32", "uint32", "float32"}
_ONLY_MOVE = {*MOVES, "select_n", "convert_element_type"}
"""These also take bytes, as an image is until it is scaled."""
_LARGEST_TABLE = 100_000
_JAX, *_OURS = (str(Path(each.__file__ or "").parent) for each in (jax, equinox, subgoal))


def _layer_norm(x: Value, *options: Value) -> Value | None:
    usual = x.ndim == 1 and not options
    ones = np.ones(x.shape, x.dtype)
    return node("LayerNormalization", [x, ones], x.shape, x.dtype, epsilon=1e-5) if usual else None


def _remainder(x: Value, divisor: Value) -> Value | None:
    known = (
        isinstance(divisor, np.ndarray)
        and x.ndim == divisor.ndim == 0
        and x.dtype == divisor.dtype == "int32"
    )
    if not (known and 0 < (count := np.asarray(divisor).item()) <= _LARGEST_TABLE):
        return None
    return look_up(np.arange(count, dtype="int32"), elementwise("Mod", x, divisor))


_WHOLE_FUNCTIONS: dict[str, Rule] = {
    "relu": lambda x: elementwise("Relu", x),
    "softplus": lambda x: elementwise("Softplus", cast(x, "float32")),
    "standardize": _layer_norm,
    "remainder": _remainder,
}
"""Those of JAX's own that are one operator."""


def translate(function: Callable[..., PyTree], *arguments: PyTree, author: str = "") -> PyTree:
    """Its result, for `arguments` that are trees of values.

    `author` is the user's code that is being translated, if any is.
    """
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
    with usual_promotion():
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*shapes)
    outputs = _replay(jaxpr, jax.tree.leaves(arguments), author)
    return jax.tree.structure(result).unflatten(outputs)


def _replay(jaxpr: Jaxpr, inputs: Sequence[Any], author: str) -> list[Any]:
    known: dict[Var, Any] = dict(zip(jaxpr.invars, inputs, strict=True))
    known |= zip(jaxpr.constvars, map(_constant, jaxpr.consts), strict=True)

    def read(var: Any) -> Any:
        return (
            _constant(np.asarray(var.val, var.aval.dtype))
            if isinstance(var, Literal)
            else known[var]
        )

    for equation in jaxpr.eqns:
        if equation.outvars:
            given, own_author = list(map(read, equation.invars)), author or _author(equation)
            outputs = _apply(equation, given, own_author)
            if outputs is None:
                outputs = _refused(equation, given, own_author)
            outputs = outputs if type(outputs) in (list, tuple) else [outputs]
            known |= zip(equation.outvars, outputs, strict=True)
    return list(map(read, jaxpr.outvars))


def _constant(x: Any) -> Any:
    if jax.dtypes.issubdtype(getattr(x, "dtype", float), jax.dtypes.extended):
        return x
    x = np.asarray(x, jax.dtypes.result_type(x))
    return Pair(x.real, x.imag) if np.iscomplexobj(x) else x


def _apply(equation: JaxprEqn, inputs: list[Any], author: str) -> Any:
    primitive, given, name = equation.primitive, equation.params, equation.primitive.name
    if name in _CALLS:
        return _call(given.get("jaxpr") or given["call_jaxpr"], inputs, author)
    if not any(isinstance(x, Node) for x in jax.tree.leaves(inputs)):
        return _fold(equation, inputs)
    types = {str(var.aval.dtype) for var in (*equation.invars, *equation.outvars)}
    if "complex64" in types:
        return translate(functools.partial(on_pairs, primitive, **given), *inputs, author=author)
    if types - _TYPES - {"uint8"} or ("uint8" in types and name not in _ONLY_MOVE):
        return None
    if name not in ("take", "put") and (tabulated := _tabulate(equation, inputs)):
        return tabulated
    if name in LOWERINGS:
        return translate(functools.partial(LOWERINGS[name], **given), *inputs, author=author)
    if not (shape := equation.outvars[0].aval.shape) or primitive.multiple_results or all(shape):
        if name in ARRAYS:
            return ARRAYS[name](*inputs, **given | {"shape": shape})
        return ARITHMETIC[name](*inputs, **given) if name in ARITHMETIC else None
    return np.zeros(shape, equation.outvars[0].aval.dtype)


def _call(jaxpr: Jaxpr, inputs: list[Any], author: str) -> Any:
    rule = _WHOLE_FUNCTIONS.get(jaxpr.debug_info.func_name)
    if rule and isinstance(inputs[0], Node) and _JAX in jaxpr.debug_info.func_src_info:
        whole = rule(*inputs)
        return _replay(jaxpr, inputs, author) if whole is None else whole
    return _replay(jaxpr, inputs, author)


def _fold(equation: JaxprEqn, inputs: list[Any]) -> Any:
    whole = (
        np.asarray(x.real + 1j * x.imag, "complex64") if isinstance(x, Pair) else x for x in inputs
    )
    return jax.tree.map(_constant, equation.primitive.bind(*whole, **equation.params))


def _tabulate(equation: JaxprEqn, inputs: list[Value]) -> list[Value] | None:
    """If its inputs are constants, or tables that one index looks up."""
    tables = [table_of(x) for x in inputs]
    if any(isinstance(x, Node) and not table for x, table in zip(inputs, tables, strict=True)):
        return None
    (rows, index), *others = filter(None, tables)
    size = len(rows) * sum(var.aval.size for var in equation.outvars)
    if size > _LARGEST_TABLE or any(each is not index for _, each in others):
        return None
    each_row = jax.vmap(
        functools.partial(equation.primitive.bind, **equation.params),
        in_axes=tuple(table and 0 for table in tables),
    )
    results = each_row(*(table[0] if table else x for x, table in zip(inputs, tables, strict=True)))
    return [look_up(np.asarray(result), index) for result in jax.tree.leaves(results)]


def _author(equation: JaxprEqn) -> str:
    """The user's component that led to it, and the line."""
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else []
    ours = [n for n, frame in enumerate(frames) if frame.file_name == __file__]
    within = frames[: min(ours, default=None)]
    own = [frame for frame in within if not frame.file_name.startswith((_JAX, *_OURS, "<frozen"))]
    own = [frame for frame in own if "contextlib" not in frame.file_name]
    return f"{own[-1].function_name} ({own[0].file_name}, line {own[0].line_num})" if own else ""


def _refused(equation: JaxprEqn, inputs: list[Any], author: str) -> list[Any]:
    types = " and ".join(sorted({str(var.aval.dtype) for var in equation.invars}))
    reason = {"author": author, "operation": f"`{equation.primitive.name}`, on {types}"}
    nodes = [x for x in jax.tree.leaves(inputs) if isinstance(x, Node)]

    def stand_in(aval: Any) -> Any:
        if aval.dtype == "complex64":
            return Pair(*[node(REFUSED, nodes, aval.shape, "float32", **reason)] * 2)
        return Node(REFUSED, tuple(nodes), aval.shape, aval.dtype, reason)

    return [stand_in(var.aval) for var in equation.outvars]
