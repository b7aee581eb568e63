"""Runs jobs in worker processes on this machine.

Processes, because tracing and Python environments hold the interpreter's lock, and so that a
crash costs one job.
"""

import contextlib
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from subgoal import processes
from subgoal.errors import UsageError, describe
from subgoal.studies.jobs import ATTEMPTS, CRASHED, Ended, Job, work
from subgoal.training.driver import cores

_SAVING_SECONDS = 20
_BOOT = f"""
import signal
signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during the imports shows no traceback.
import {__name__}
{__name__}.serve()
"""


def _useful_workers(jobs: Sequence[Job]) -> int:
    """Twice what would fill the cores, since a job spends part of its time on one."""
    return min(cores(), 2 * math.ceil(cores() / min(job.cores for job in jobs)))


def pack(job: Job) -> bytes:
    try:
        return processes.pack(job)
    except processes.UNSENDABLE as error:
        raise UsageError(
            f"{job.cell.task} cannot be sent to another process ({error}). "
            "Name it as file.py:name, or give workers=0."
        ) from error


def work_packed(packed: bytes) -> str | None:
    try:
        job = processes.unpack(packed)
    except Exception as error:
        return f"A worker cannot load the task: {describe(error)}."
    return work(job)


def run_locally(jobs: Sequence[Job], count: int | None) -> Ended:
    """With a `count` of 0, in this process."""
    if count == 0:
        yield from ((job, work(job)) for job in jobs)
        return
    workers = [_Worker() for _ in range(min(count or _useful_workers(jobs), len(jobs)))]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def delegate(job: Job) -> tuple[Job, str | None]:
        worker = idle.get()
        try:
            return job, worker.carry_out(pack(job))
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as pool, contextlib.ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.close)
        try:
            for future in as_completed([pool.submit(delegate, job) for job in jobs]):
                yield future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.interrupt()
            raise


class _Worker:
    def __init__(self) -> None:
        self._process: Any = None
        self._closed, self._interrupted = False, False
        self._starting = threading.Lock()

    def carry_out(self, packed: bytes) -> str | None:
        for _ in range(ATTEMPTS):
            with self._starting:
                if self._closed:
                    break
                process = self._process = self._process or processes.start(_BOOT)
            try:
                processes.send(process.stdin, packed)
                return pickle.load(process.stdout)
            except processes.GONE:
                self._end()
        return CRASHED

    def interrupt(self) -> None:
        """Has it save a checkpoint and end."""
        with self._starting:
            self._closed = self._interrupted = True
            if self._process:
                self._process.send_signal(signal.SIGINT)

    def close(self) -> None:
        with self._starting:
            self._closed, process = True, self._process
        try:
            if process and self._interrupted:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SAVING_SECONDS)
        finally:
            self._end()

    def _end(self) -> None:
        with self._starting:
            process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


def serve() -> None:
    replies = processes.reply_pipe()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            processes.send(replies, work_packed(requests.get()))
    os._exit(1)
