"""Worker processes that talk to their parent through standard input and output.

Each is a new interpreter. Forking is unsafe once JAX runs, and `multiprocessing` would run the
user's script again. A worker ends when its input closes, so none outlives a killed parent.
"""

import contextlib
import ctypes
import dataclasses
import io
import os
import pickle
import platform
import subprocess
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any

import cloudpickle
import gymnasium as gym

from subgoal.errors import FAILURES, UsageError, describe

Server = Callable[[Iterator[Any]], Generator[Any]]
"""Takes the requests as they come, and yields a reply to each."""

_GONE = (EOFError, OSError, ValueError, pickle.UnpicklingError)
"""What talking to a process raises once it has ended."""
_KEPT_BYTES = 2**28
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CLOSING_SECONDS = 5


class Unsendable(UsageError):
    """Work that cannot leave its process, as when it holds a lock or a C library."""


class Crashed(Exception):
    """A worker ended without a reply."""


class Worker:
    """A process that runs `server`, a function of some module's top level.

    It has a session of its own, so Ctrl-C reaches only the parent, which then decides.
    """

    def __init__(self, server: Server) -> None:
        module, paths = server.__module__, os.pathsep.join(map(os.path.abspath, sys.path))
        program = f"import {__name__}, {module}; {__name__}.serve({module}.{server.__name__})"
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # JAX claims most of a GPU's memory when it starts, and the GPU is the parent's.
            env=os.environ | {"PYTHONPATH": paths, "JAX_PLATFORMS": "cpu"},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def send(self, request: object) -> None:
        """If the process has ended, `receive` will say so."""
        with contextlib.suppress(*_GONE):
            _write(self.process.stdin, request)

    def receive(self) -> Any:
        try:
            return pickle.load(self.process.stdout)
        except _GONE as error:
            raise Crashed from error

    def close(self) -> None:
        """Close its input, and kill it if that is not enough."""
        try:
            self.process.communicate(timeout=_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


def serve(server: Server) -> None:
    """The main function of a `Worker`."""

    def requests() -> Iterator[Any]:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(sys.stdin.buffer)

    pipe = os.fdopen(take_standard_output(), "wb")
    with contextlib.suppress(BrokenPipeError), contextlib.closing(server(requests())) as replies:
        for reply in replies:
            _write(pipe, reply)


def _write(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def take_standard_output() -> int:
    """A descriptor for results. Whatever else is printed, even from C, goes to standard error."""
    results = os.dup(1)
    os.dup2(2, 1)
    return results


def keep_scratch_memory() -> None:
    """glibc gives a block of over 32 MB back when it is freed. Faulting an update's scratch space
    in again then takes longer than the update. This is for good, so for our own processes only."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        set_option(_M_TRIM_THRESHOLD, _KEPT_BYTES)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A class from a script or a notebook is made empty, and then filled in. An Equinox module
        reads its fields as it is made, so it has to have them from the start."""
        reduced, equinox = super().reducer_override(value), sys.modules.get("equinox")
        is_module = equinox and isinstance(value, type) and issubclass(value, equinox.Module)
        if is_module and reduced is not NotImplemented:
            fields, namespace = dataclasses.fields(value), reduced[1][3]
            namespace["__annotations__"] = {each.name: Any for each in fields}
            for each in fields:
                namespace[each.name] = dataclasses.field(kw_only=True, metadata=dict(each.metadata))
        return reduced


def pack(work: object) -> bytes:
    """With Gymnasium's registry, for environments that the user's script registered."""
    try:
        _Pickler(packed := io.BytesIO()).dump((work, dict(gym.registry)))
        return packed.getvalue()
    except Exception as error:
        raise Unsendable(
            f"The task or agent cannot be sent to a worker process ({error})."
        ) from error


def unpack(packed: bytes) -> Any:
    try:
        work, registry = pickle.loads(packed)
    except FAILURES as error:
        raise Unsendable(
            f"A worker process cannot load the task or agent: {describe(error)}."
        ) from error
    gym.registry.update(registry)
    # Importing an environment's package will register its ids once more.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    return work
