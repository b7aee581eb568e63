"""Traces a JAX function, and replays it on the values of an ONNX graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import numpy as np
from jax.extend.core import Jaxpr, Literal, Var
from jaxtyping import PyTree

from subgoal.compiling import usual_promotion
from subgoal.exporting.arithmetic import ARITHMETIC
from subgoal.exporting.arrays import ARRAYS, MOVES
from subgoal.exporting.complex_numbers import Pair, on_pairs
from subgoal.exporting.fusions import FUSIONS
from subgoal.exporting.lowering import LOWERINGS
from subgoal.exporting.nodes import (
    LARGEST_TABLE,
    Node,
    Value,
    look_up,
    table_of,
)
from subgoal.exporting.refusal import JAX_FOLDER, author_of, stand_ins

Equation = Any
"""A `JaxprEqn`. JAX's annotations do not say that its variables have shapes."""

_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2"}
_TYPES = {"bool", "int32", "uint32", "float32"}
_ONLY_MOVE = {*MOVES, "select_n", "convert_element_type"}
"""These also take bytes, as an image is until it is scaled."""


def translate(function: Callable[..., PyTree], *arguments: PyTree, author: str = "") -> PyTree:
    """Its result, for `arguments` that are trees of values.

    `author` is the user's code that is being translated, if any is.
    """
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
    with usual_promotion():
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*shapes)
    outputs = _replay(jaxpr, jax.tree.leaves(arguments), author)
    return jax.tree.unflatten(jax.tree.structure(result), outputs)


def _replay(jaxpr: Jaxpr, inputs: Sequence[Any], author: str) -> list[Any]:
    known: dict[Var, Any] = dict(zip(jaxpr.invars, inputs, strict=True))
    known |= zip(jaxpr.constvars, map(_constant, jaxpr.consts), strict=True)

    def read(var: Any) -> Any:
        if isinstance(var, Literal):
            return _constant(np.asarray(var.val, cast(Any, var.aval).dtype))
        return known[var]

    for equation in jaxpr.eqns:
        if equation.outvars:
            given, own_author = list(map(read, equation.invars)), author or author_of(equation)
            outputs = _apply(equation, given, own_author)
            if outputs is None:
                outputs = stand_ins(equation, given, own_author)
            outputs = outputs if type(outputs) in (list, tuple) else [outputs]
            known |= zip(equation.outvars, outputs, strict=True)
    return list(map(read, jaxpr.outvars))


def _constant(x: Any) -> Any:
    if jax.dtypes.issubdtype(getattr(x, "dtype", float), jax.dtypes.extended):
        return x
    x = np.asarray(x, jax.dtypes.result_type(x))
    return Pair(x.real, x.imag) if np.iscomplexobj(x) else x


def _apply(equation: Equation, inputs: list[Any], author: str) -> Any:
    """Its outputs, or None if it has no translation."""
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
    output = equation.outvars[0].aval
    if not (output.size or primitive.multiple_results):
        return np.zeros(output.shape, output.dtype)
    if name in ARRAYS:
        return ARRAYS[name](*inputs, **given | {"shape": output.shape})
    return ARITHMETIC[name](*inputs, **given) if name in ARITHMETIC else None


def _call(jaxpr: Jaxpr, inputs: list[Any], author: str) -> Any:
    rule = FUSIONS.get(jaxpr.debug_info.func_name)
    if rule and isinstance(inputs[0], Node) and JAX_FOLDER in jaxpr.debug_info.func_src_info:
        whole = rule(*inputs)
        return _replay(jaxpr, inputs, author) if whole is None else whole
    return _replay(jaxpr, inputs, author)


def _fold(equation: Equation, inputs: list[Any]) -> Any:
    whole = (
        np.asarray(x.real + 1j * x.imag, "complex64") if isinstance(x, Pair) else x for x in inputs
    )
    return jax.tree.map(_constant, equation.primitive.bind(*whole, **equation.params))


def _tabulate(equation: Equation, inputs: list[Value]) -> list[Value] | None:
    """If its inputs are constants, or tables that one index looks up."""
    tables = [table_of(x) for x in inputs]
    if any(isinstance(x, Node) and not table for x, table in zip(inputs, tables, strict=True)):
        return None
    (rows, index), *others = filter(None, tables)
    size = len(rows) * sum(var.aval.size for var in equation.outvars)
    if size > LARGEST_TABLE or any(each is not index for _, each in others):
        return None
    each_row = jax.vmap(
        functools.partial(equation.primitive.bind, **equation.params),
        in_axes=tuple(table and 0 for table in tables),
    )
    results = each_row(*(table[0] if table else x for x, table in zip(inputs, tables, strict=True)))
    return [look_up(np.asarray(result), index) for result in jax.tree.leaves(results)]
