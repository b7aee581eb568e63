"""An `EnvBatch` spread over worker processes.

Each is a new interpreter. Forking is unsafe once JAX runs, and `multiprocessing` would run the
user's script again. A worker ends when its pipe closes, so none outlives a killed parent.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import IO, Any

import cloudpickle
import gymnasium as gym
import numpy as np

from subgoal.errors import SubgoalError, TaskError, describe
from subgoal.training.env_batch import EnvBatch, Order, Readings, Recipe

_CLOSING_SECONDS = 5


def pack(recipe: Recipe) -> bytes | None:
    """What a worker needs, or None if the task holds something that cannot be sent."""
    with contextlib.suppress(TypeError, pickle.PicklingError):
        return cloudpickle.dumps((recipe, dict(gym.registry)))
    return None


class WorkerBatch:
    def __init__(self, packed: bytes, count: int, workers: int) -> None:
        self._shares = [slice(p[0], p[-1] + 1) for p in np.array_split(range(count), workers)]
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._workers = [
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
            for _ in self._shares
        ]
        self._call("start", [(packed, share.stop - share.start) for share in self._shares])

    def seed(self, seeds: Sequence[int]) -> None:
        self._call("seed", [seeds[share] for share in self._shares])

    def obey(self, orders: Sequence[Order]) -> Readings:
        replies = self._call("obey", [orders[share] for share in self._shares])
        parts, signals = zip(*replies, strict=True)
        return tuple(map(np.concatenate, zip(*parts, strict=True))), np.concatenate(signals)

    def _call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        workers: list[Any] = self._workers
        try:
            for worker, argument in zip(workers, arguments, strict=True):
                _send(worker.stdin, (method, argument))
            replies = [pickle.load(worker.stdout) for worker in workers]
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise TaskError("The environment crashed its worker process.") from error
        for reply in replies:
            if isinstance(reply, SubgoalError):
                raise reply
        return replies

    def close(self) -> None:
        for worker in self._workers:
            try:
                worker.communicate(timeout=_CLOSING_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
                worker.communicate()


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _start(packed: bytes, count: int) -> EnvBatch:
    try:
        recipe, registry = pickle.loads(packed)
    except Exception as error:
        raise TaskError(
            f"A worker process cannot load the task: {describe(error)}. Set run.workers=0."
        ) from error
    gym.registry.update(registry)
    return EnvBatch(recipe, count)


def _serve() -> None:
    # Ctrl-C reaches the whole process group, and the parent still has a chunk to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever the environment prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, argument = pickle.load(sys.stdin.buffer)
            try:
                if method == "start":
                    batch, reply = stack.enter_context(contextlib.closing(_start(*argument))), None
                else:
                    reply = getattr(batch, method)(argument)
            except SubgoalError as error:
                reply = error
            _send(replies, reply)


if __name__ == "__main__":
    _serve()
