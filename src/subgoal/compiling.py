"""`jax.jit`, for programs that are hundreds of small kernels and may run for only seconds."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax

from subgoal.compile_cache import compile_cache

KEY_TYPE = "threefry2x32"
"""Named, so that a user's choice of JAX's default generator changes no run."""


def as_key(data: Any) -> jax.Array:
    """From two 32-bit numbers. Unlike `jax.random.key`, this compiles nothing."""
    return jax.random.wrap_key_data(data, impl=KEY_TYPE)


@contextlib.contextmanager
def usual_promotion() -> Iterator[None]:
    """A user may have made JAX strict about broadcasting and mixing types, for their own code."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


_calling = threading.local()
"""Its `opened` is what the thread's innermost call of a `Program` has to close."""


@functools.lru_cache(maxsize=128)
def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """One for each function, because JAX finds what it has already compiled by this identity."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        if (opened := getattr(_calling, "opened", None)) is not None:
            opened.append(stack := contextlib.ExitStack())
            stack.enter_context(compile_cache())
        with usual_promotion():
            return function(*arguments)

    return traced


class Program:
    """Only a call that traces goes on to compile, so only that one opens the compile cache."""

    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self._jitted = jax.jit(_traced(function), compiler_options=_compiler_options(), **keywords)

    def __call__(self, *arguments: Any) -> Any:
        opened: list[contextlib.ExitStack] = []
        outer, _calling.opened = getattr(_calling, "opened", None), opened
        try:
            return self._jitted(*arguments)
        finally:
            _calling.opened = outer
            for stack in opened:
                stack.close()

    def __getattr__(self, name: str) -> Any:
        """`lower`, `eval_shape` and the like."""
        return getattr(object.__getattribute__(self, "_jitted"), name)


def jit(function: Callable[..., Any], **keywords: Any) -> Program:
    return Program(function, keywords)


def bind(function: Callable[..., Any], trees: tuple[Any, ...], *static: Any, donate: bool) -> Any:
    """`partial(function, *static, *trees)`, compiled, for calling on every step. Flattening
    modules is slow, so it is done once. If `donate`, a call consumes its first argument."""
    leaves, structure = jax.tree.flatten(trees)
    return functools.partial(_flat_program(function, structure, static, donate), leaves)


@functools.lru_cache(maxsize=64)
def _flat_program(function: Any, structure: Any, static: tuple[Any, ...], donate: bool) -> Program:
    def flat(leaves: list[Any], *arguments: Any) -> Any:
        return function(*static, *structure.unflatten(leaves), *arguments)

    return jit(flat, donate_argnums=(1,) if donate else ())


def _compiler_options() -> dict[str, Any]:
    """On a CPU, less optimisation compiles sooner, and these programs run no slower for it."""
    if jax.default_backend() != "cpu":
        return {}
    hurried = jax.config.values["jax_disable_most_optimizations"]
    return {
        "xla_backend_optimization_level": 0 if hurried else 1,
        # Kernels then run in turn. They are too small to be worth handing to other threads.
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    }
