"""What the command changes in its own process. The library changes none of this."""

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterator

from subgoal import processes


@contextlib.contextmanager
def own_process() -> Iterator[None]:
    """Where a host program has redirected the output, the process is not the command's own."""
    if (stdout := sys.__stdout__) is None or sys.stdout is not stdout:
        yield
        return
    processes.keep_scratch_memory()
    gc.disable()
    # A pipe would get the locale's encoding, which on Windows lacks most of what tables draw.
    encoding = stdout.encoding if stdout.isatty() else "utf-8"
    results = processes.take_standard_output()
    sys.stdout = os.fdopen(results, "w", encoding=encoding, errors="backslashreplace")
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stdout = sys.stderr


@contextlib.contextmanager
def running_a_task() -> Iterator[None]:
    """What a user's environment prints goes to standard error, and not into the result."""
    if not gc.isenabled():
        # Importing JAX makes a million lasting objects, which the collector need never look at.
        importlib.import_module("subgoal.runs.run")
        gc.freeze()
        gc.enable()
    with contextlib.redirect_stdout(sys.stderr):
        yield
