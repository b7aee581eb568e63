"""`jax.jit`, for programs that are hundreds of small kernels and may run for only seconds."""

from collections.abc import Callable
from typing import Any

import jax


def jit(function: Callable[..., Any], **keywords: Any) -> Any:
    """On a CPU, less optimisation compiles sooner, and these programs run no slower for it."""
    options: dict[str, Any] = {}
    if jax.default_backend() == "cpu":
        options["xla_backend_optimization_level"] = 1
        # Kernels then run in turn. They are too small to be worth handing to other threads.
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
        if jax.__version_info__ < (0, 11):
            # The older code generator, which later releases have dropped, takes half the time.
            options["xla_cpu_use_fusion_emitters"] = False
    return jax.jit(function, compiler_options=options, **keywords)
