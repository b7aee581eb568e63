"""Runs jobs in worker processes on this machine.

Processes, because tracing and Python environments hold the interpreter's lock, and so that a
crash costs one job.
"""

import _thread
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
from subgoal.machine import cores
from subgoal.studies.jobs import ATTEMPTS, CRASHED, Ended, Job, work

_SAVING_SECONDS = 20
_BOOT = f"import {__name__}; {__name__}.serve()"


def _useful_workers(jobs: Sequence[Job]) -> int:
    """Twice what would fill the cores, since a job spends part of its time on one."""
    return min(cores(), 2 * math.ceil(cores() / min(job.cores for job in jobs)))


def pack(job: Job) -> bytes:
    try:
        return processes.pack(job)
    except processes.Unsendable as error:
        raise processes.Unsendable(
            f"{error} Name {job.cell.task}, and any agent of your own, as file.py:name, "
            "or give workers=0."
        ) from error


def work_packed(packed: bytes) -> str | None:
    try:
        job = processes.unpack(packed)
    except processes.Unsendable as error:
        return str(error)
    return work(job)


def _can_be_sent(jobs: Sequence[Job]) -> bool:
    try:
        for job in {(job.cell.task, job.cell.agent): job for job in jobs}.values():
            pack(job)
    except processes.Unsendable:
        return False
    return True


def run_locally(jobs: Sequence[Job], count: int | None) -> Ended:
    """With a `count` of 0, in this process; and so by default for a task that cannot leave it."""
    alone = any(job.cell.resolved["run.single_instance"] for job in jobs)
    if count == 0 or (count is None and (alone or not _can_be_sent(jobs))):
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
                with contextlib.suppress(*processes.GONE):
                    processes.send(process.stdin, packed)
            try:
                return pickle.load(process.stdout)
            except processes.GONE:
                self._end()
        return CRASHED

    def interrupt(self) -> None:
        """Has it save a checkpoint and end. Windows has no signal for that, so it is a message."""
        with self._starting:
            self._closed = self._interrupted = True
            if self._process:
                with contextlib.suppress(*processes.GONE):
                    processes.send(self._process.stdin, None)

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
    replies = os.fdopen(processes.take_standard_output(), "wb")
    requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(request := pickle.load(sys.stdin.buffer))
                if request is None:
                    _thread.interrupt_main()
        os._exit(1)

    processes.keep_scratch_memory()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        threading.Thread(target=listen, daemon=True).start()
        while packed := requests.get():
            processes.send(replies, work_packed(packed))
    os._exit(1)
