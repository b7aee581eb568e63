"""Runs jobs in worker processes on this machine.

Processes, because tracing and Python environments hold the interpreter's lock, and so that a
crash costs one job.
"""

import _thread
import contextlib
import math
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from subgoal import processes
from subgoal.machine import cores
from subgoal.studies.jobs import ATTEMPTS, CRASHED, Ended, Job, work

_SAVING_SECONDS = 20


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
    runners = [_Runner() for _ in range(min(count or _useful_workers(jobs), len(jobs)))]
    idle: queue.SimpleQueue[_Runner] = queue.SimpleQueue()
    for runner in runners:
        idle.put(runner)

    def delegate(job: Job) -> tuple[Job, str | None]:
        runner = idle.get()
        try:
            return job, runner.carry_out(pack(job))
        finally:
            idle.put(runner)

    with ThreadPoolExecutor(len(runners)) as pool, contextlib.ExitStack() as stack:
        for runner in runners:
            stack.callback(runner.close)
        try:
            for future in as_completed([pool.submit(delegate, job) for job in jobs]):
                yield future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for runner in runners:
                runner.interrupt()
            raise


class _Runner:
    """Gives jobs to one worker, and starts another when that dies."""

    def __init__(self) -> None:
        self._worker: processes.Worker | None = None
        self._closed, self._interrupted = False, False
        self._starting = threading.Lock()

    def carry_out(self, packed: bytes) -> str | None:
        for _ in range(ATTEMPTS):
            with self._starting:
                if self._closed:
                    break
                worker = self._worker = self._worker or processes.Worker(serve_jobs)
                worker.send(packed)
            try:
                return worker.receive()
            except processes.Crashed:
                self._kill()
        return CRASHED

    def interrupt(self) -> None:
        """Has it save a checkpoint and end. Windows has no signal for that, so it is a message."""
        with self._starting:
            self._closed = self._interrupted = True
            if self._worker:
                self._worker.send(None)

    def close(self) -> None:
        with self._starting:
            self._closed, worker = True, self._worker
        try:
            if worker and self._interrupted:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    worker.process.wait(_SAVING_SECONDS)
        finally:
            self._kill()

    def _kill(self) -> None:
        with self._starting:
            worker, self._worker = self._worker, None
        if worker:
            with contextlib.suppress(BrokenPipeError), worker.process as process:
                process.kill()


def serve_jobs(requests: Iterator[bytes | None]) -> Generator[str | None]:
    """A job is long, so a thread listens meanwhile for an interruption or the parent's end."""
    jobs: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        for request in requests:
            jobs.put(request)
            if request is None:
                _thread.interrupt_main()
        os._exit(1)

    processes.keep_scratch_memory()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The listener holds standard input, which would keep the interpreter from closing.
    with contextlib.suppress(KeyboardInterrupt, GeneratorExit):
        threading.Thread(target=listen, daemon=True).start()
        yield from map(work_packed, iter(jobs.get, None))
    os._exit(1)
