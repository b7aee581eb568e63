"""Complex arithmetic, which ONNX lacks, on pairs of real arrays."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive

from subgoal.exporting.arrays import MOVES

_LINEAR = {*MOVES, "add", "add_any", "sub", "neg", "reduce_sum", "cumsum", "select_n"}
_LINEAR |= {"copy", "stop_gradient", "dynamic_slice", "dynamic_update_slice"}


class Pair(NamedTuple):
    real: Any
    imag: Any


def _pair(x: Any) -> Pair:
    return x if isinstance(x, Pair) else Pair(x.astype(float), np.zeros(x.shape, "float32"))


def _product(times: Callable[..., Any], a: Pair, b: Pair) -> Pair:
    real = times(a.real, b.real) - times(a.imag, b.imag)
    return Pair(real, times(a.real, b.imag) + times(a.imag, b.real))


def _quotient(a: Pair, b: Pair) -> Pair:
    scale = b.real**2 + b.imag**2
    return _product(jnp.multiply, a, Pair(b.real / scale, -b.imag / scale))


_SPECIAL: dict[str, Callable[..., Any]] = {
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "conj": lambda z: Pair(z.real, -z.imag),
    "abs": lambda z: jnp.sqrt(z.real**2 + z.imag**2),
    "exp": lambda z: Pair(jnp.exp(z.real) * jnp.cos(z.imag), jnp.exp(z.real) * jnp.sin(z.imag)),
    "mul": functools.partial(_product, jnp.multiply),
    "div": _quotient,
}


def on_pairs(primitive: Primitive, *inputs: Any, **given: Any) -> Any:
    """A primitive that takes or gives complex numbers. None if it has no rule here."""
    if (name := primitive.name) == "complex":
        return Pair(*inputs)
    if name == "convert_element_type":
        z, dtype = _pair(*inputs), given["new_dtype"]
        return z if dtype.kind == "c" else z.real.astype(dtype)
    if name == "dot_general":
        times = functools.partial(primitive.bind, **given | {"preferred_element_type": None})
        return _product(times, *map(_pair, inputs))
    if name in _LINEAR:
        sides = ([x[side] if isinstance(x, Pair) else x for x in inputs] for side in (0, 1))
        real, imag = (primitive.bind(*side, **given) for side in sides)
        return (
            list(map(Pair, real, imag, strict=True))
            if primitive.multiple_results
            else Pair(real, imag)
        )
    return _SPECIAL[name](*map(_pair, inputs)) if name in _SPECIAL else None
