"""A `GymnasiumBatch` spread over worker processes."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from typing import Any, Self

import numpy as np

from subgoal import processes
from subgoal.agents.timestep import Action, Readings
from subgoal.environments.gymnasium_batch import GymnasiumBatch
from subgoal.errors import SubgoalError, TaskError


class WorkerBatch:
    def __init__(self, packed_recipe: bytes, count: int, workers: int) -> None:
        self._shares = [slice(p[0], p[-1] + 1) for p in np.array_split(range(count), workers)]
        self._workers = [processes.Worker(serve_batch) for _ in self._shares]
        try:
            self._call("start", [(packed_recipe, s.start, s.stop) for s in self._shares])
        except BaseException:
            self.close()
            raise

    def seed(self, seeds: Sequence[int]) -> None:
        self._call("seed", [seeds[share] for share in self._shares])

    def step(self, action: Action) -> tuple[Self, Readings]:
        shares = [share for share in self._shares if share.start < len(action.wait)]
        replies = self._call("step", [Action(*(field[s] for field in action)) for s in shares])
        parts, signals = zip(*replies, strict=True)
        observation = tuple(map(np.concatenate, zip(*parts, strict=True)))
        return self, Readings(observation, np.concatenate(signals))

    def _call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        workers = self._workers[: len(arguments)]
        for worker, argument in zip(workers, arguments, strict=True):
            worker.send((method, argument))
        try:
            replies = [worker.receive() for worker in workers]
        except processes.Crashed as error:
            raise TaskError(
                "The environment crashed its worker process. Run the same again to resume."
            ) from error
        for reply in replies:
            if isinstance(reply, SubgoalError):
                raise reply
        return replies

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def _start(packed_recipe: bytes, first: int, stop: int) -> GymnasiumBatch:
    return GymnasiumBatch(processes.unpack(packed_recipe), int(stop - first), int(first))


def serve_batch(requests: Iterator[tuple[str, Any]]) -> Generator[Any]:
    with contextlib.ExitStack() as stack:
        for method, argument in requests:
            reply: object = None
            try:
                if method == "start":
                    batch = stack.enter_context(contextlib.closing(_start(*argument)))
                elif method == "seed":
                    batch.seed(argument)
                else:
                    _, reply = batch.step(argument)
            except SubgoalError as error:
                reply = error
            yield reply
