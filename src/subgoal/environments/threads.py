"""Seeds train in threads, and users' environments stay on the thread that asked for training.

An environment need not be safe for threads, and some, with SQLite or OpenGL, are tied to one.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from subgoal.machine import cores

Requests = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
"""What the pool asks of the calling thread. None says that an item is finished."""

_pooled = threading.local()


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], warm: bool = False) -> list[R]:
    """Compiled programs release the interpreter's lock, so threads use every core.

    Unless the programs are known to be `warm`, the first item goes alone: threads that met an
    uncompiled program together would each compile it.
    """
    alone = items[: not warm or len(items) == 1]
    results, requests = list(map(work, alone)), Requests()

    def join_pool() -> None:
        _pooled.requests = requests

    with ThreadPoolExecutor(2 * cores() + 1, initializer=join_pool) as pool:
        futures = [pool.submit(work, item) for item in items[len(alone) :]]
        for future in futures:
            future.add_done_callback(lambda _: requests.put(None))
        _serve(requests, futures)
    return results + [future.result() for future in futures]


def on_calling_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        if (requests := getattr(_pooled, "requests", None)) is None:
            return function(*arguments, **keywords)
        reply: Future[R] = Future()
        requests.put((functools.partial(function, *arguments, **keywords), reply))
        return reply.result()

    return call


def _serve(requests: Requests, futures: Sequence[Future[Any]]) -> None:
    """Until all are done. After Ctrl-C, every request fails, so that no thread waits for ever."""
    waiting, interrupt = list(futures), None
    while waiting:
        request = None
        try:
            if (request := requests.get()) is None:
                while waiting and waiting[-1].done():
                    waiting.pop()
            elif interrupt:
                request[1].set_exception(interrupt)
            else:
                request[1].set_result(request[0]())
        except BaseException as error:
            if request and not request[1].done():
                request[1].set_exception(error)
            if isinstance(error, KeyboardInterrupt):
                interrupt = error
                waiting = [future for future in waiting if not future.cancel()]
    if interrupt:
        raise interrupt
