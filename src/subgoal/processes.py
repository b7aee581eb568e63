"""Worker processes that talk to their parent through standard input and output.

Each is a new interpreter. Forking is unsafe once JAX runs, and `multiprocessing` would run the
user's script again. A worker ends when its input closes, so none outlives a killed parent.
"""

import os
import pickle
import subprocess
import sys
import warnings
from typing import IO, Any

import cloudpickle
import gymnasium as gym

UNSENDABLE = (TypeError, pickle.PicklingError)
"""What `pack` raises for something that cannot leave its process, such as a lock."""
GONE = (EOFError, OSError, ValueError, pickle.UnpicklingError)
"""What talking to a process raises once it has ended."""

_CLOSING_SECONDS = 5


def start(program: str) -> Any:
    """It has a session of its own, so Ctrl-C reaches only the parent, which then decides."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )


def end(process: Any) -> None:
    """Close its input, and kill it if that is not enough."""
    try:
        process.communicate(timeout=_CLOSING_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def reply_pipe() -> IO[bytes]:
    """In a worker: take over standard output, so that what an environment prints stays out."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return replies


def pack(work: object) -> bytes:
    """With Gymnasium's registry, for environments that the user's script registered."""
    return cloudpickle.dumps((work, dict(gym.registry)))


def unpack(packed: bytes) -> Any:
    work, registry = pickle.loads(packed)
    gym.registry.update(registry)
    # Importing an environment's package will register its ids once more.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    return work
