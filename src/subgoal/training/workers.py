"""An `EnvBatch` spread over worker processes."""

import contextlib
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from subgoal import processes
from subgoal.errors import SubgoalError, TaskError
from subgoal.training.env_batch import EnvBatch, Order, Readings


class WorkerBatch:
    def __init__(self, packed_recipe: bytes, count: int, workers: int) -> None:
        self._shares = [slice(p[0], p[-1] + 1) for p in np.array_split(range(count), workers)]
        program = f"import {__name__}; {__name__}.serve()"
        self._workers = [processes.start(program) for _ in self._shares]
        try:
            self._call("start", [(packed_recipe, s.start, s.stop) for s in self._shares])
        except BaseException:
            self.close()
            raise

    def seed(self, seeds: Sequence[int]) -> None:
        self._call("seed", [seeds[share] for share in self._shares])

    def obey(self, orders: Sequence[Order]) -> Readings:
        replies = self._call("obey", [orders[s] for s in self._shares if s.start < len(orders)])
        parts, signals = zip(*replies, strict=True)
        return tuple(map(np.concatenate, zip(*parts, strict=True))), np.concatenate(signals)

    def _call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        workers = self._workers[: len(arguments)]
        try:
            for worker, argument in zip(workers, arguments, strict=True):
                processes.send(worker.stdin, (method, argument))
            replies = [pickle.load(worker.stdout) for worker in workers]
        except processes.GONE as error:
            raise TaskError(
                "The environment crashed its worker process. Run the same again to resume."
            ) from error
        for reply in replies:
            if isinstance(reply, SubgoalError):
                raise reply
        return replies

    def close(self) -> None:
        for worker in self._workers:
            processes.end(worker)


def _start(packed_recipe: bytes, first: int, stop: int) -> EnvBatch:
    return EnvBatch(processes.unpack(packed_recipe), int(stop - first), int(first))


def serve() -> None:
    replies = os.fdopen(processes.take_standard_output(), "wb")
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
            processes.send(replies, reply)
