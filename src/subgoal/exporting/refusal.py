"""What stands in for an operation with no translation, and whose code it is."""

import itertools
import os
from pathlib import Path
from typing import Any

import equinox
import jax

import subgoal
from subgoal.errors import UsageError
from subgoal.exporting.complex_numbers import Pair
from subgoal.exporting.nodes import REFUSED, Node, node

JAX_FOLDER, *_OTHERS = (
    f"{Path(str(each.__file__)).parent}{os.sep}" for each in (jax, equinox, subgoal)
)
_EXPORTING = str(Path(__file__).with_name("translation.py"))


def author_of(equation: Any) -> str:
    """The user's method that led to it, with the innermost line; or nothing if none did."""
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else []
    traced = itertools.takewhile(lambda frame: frame.file_name != _EXPORTING, frames)
    own = [frame for frame in traced if not frame.file_name.startswith((JAX_FOLDER, *_OTHERS))]
    own = [frame for frame in own if "contextlib" not in frame.file_name]
    return f"{own[-1].function_name} ({own[0].file_name}, line {own[0].line_num})" if own else ""


def stand_ins(equation: Any, inputs: list[Any], author: str) -> list[Any]:
    """For its outputs. Each holds the error to raise if it turns out to be needed."""
    types = " and ".join(sorted({str(var.aval.dtype) for var in equation.invars}))
    error = UsageError(
        f"{author or 'This agent'} cannot be exported: it uses `{equation.primitive.name}` on "
        f"{types}, which has no translation to ONNX. Write that part with other operations."
    )
    nodes = tuple(x for x in jax.tree.leaves(inputs) if isinstance(x, Node))

    def stand_in(aval: Any) -> Any:
        if aval.dtype == "complex64":
            return Pair(*[node(REFUSED, nodes, aval.shape, "float32", error=error)] * 2)
        return Node(REFUSED, nodes, aval.shape, aval.dtype, {"error": error})

    return [stand_in(var.aval) for var in equation.outvars]
