"""Chooses a driver, and keeps compiled programs between runs."""

import ctypes
import os
import platform
from pathlib import Path

import jax

from subgoal.agents.agent import Agent
from subgoal.errors import UsageError
from subgoal.settings.records import Settings
from subgoal.tasks.task import Task
from subgoal.training.compiled import CompiledDriver
from subgoal.training.driver import Driver
from subgoal.training.host import HostDriver

_CACHE_BYTES, _KEPT_BYTES = 2**30, 2**28
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def make_driver(task: Task, agent: Agent, settings: Settings, step_seconds: float) -> Driver:
    if jax.config.values["jax_enable_x64"]:
        raise UsageError("subgoal computes in 32 bits. Turn JAX's jax_enable_x64 off.")
    _keep_scratch_memory()
    if settings.training.driver == "compiled":
        return CompiledDriver(task, agent)
    return HostDriver(task, agent, settings, step_seconds)


def _keep_scratch_memory() -> None:
    """glibc gives a block of over 32 MB back when it is freed. Faulting an update's scratch space
    in again on every call then takes longer than the update."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        set_option(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def cache_compilations() -> None:
    """Compiling takes as long as most training, so keep every program, however small."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "subgoal"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
