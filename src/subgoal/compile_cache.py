"""Keeps our compiled programs between runs, since compiling takes as long as most training."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

_MOST_BYTES = 2**30
_WAITING_SECONDS = 10

_changing = threading.Lock()
_compilations = 0
_restoring = contextlib.ExitStack()


@contextlib.contextmanager
def compile_cache() -> Iterator[None]:
    """JAX has one cache for the process, so it is ours only while one of our programs compiles.

    If the user has given JAX a cache folder, that is used, by the user's settings.
    """
    global _compilations
    with _changing:
        if not _compilations and jax.config.values["jax_compilation_cache_dir"] is None:
            # Without a folder to write in, programs are compiled every time.
            with contextlib.suppress(OSError, RuntimeError):
                _take_over()
        _compilations += 1
    try:
        yield
    finally:
        with _changing:
            _compilations -= 1
            if not _compilations:
                _restoring.close()


def _take_over() -> None:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "subgoal"
    _remove_broken_entries(folder)
    _restoring.callback(reset_cache)
    for name, value in {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": _MOST_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        _restoring.callback(jax.config.update, name, jax.config.values[name])
        jax.config.update(name, value)
    reset_cache()


def _remove_broken_entries(folder: Path) -> None:
    """JAX writes a program, and then a stamp. One with no later stamp was cut short by a kill or
    a full disk, and would make every later write fail."""
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lockfile", _WAITING_SECONDS):
        written = {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(folder)}
        for name, time in written.items():
            if name.endswith("-cache") and written.get(f"{name[:-6]}-atime", 0) < time:
                (folder / name).unlink()
