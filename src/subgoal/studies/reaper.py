"""Ends processes that a library started, even if this one is killed and cannot do so itself."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import psutil


@contextlib.contextmanager
def reaping() -> Iterator[Callable[[], None]]:
    """Yields a function that marks every descendant started since the block began.

    A watcher kills those when its input closes: at the block's end, or at this process's.
    """
    command = [sys.executable, "-P", __file__]
    watcher: Any = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    spared = set(psutil.Process().children(recursive=True))

    def mark() -> None:
        started = set(psutil.Process().children(recursive=True)) - spared
        watcher.stdin.writelines(b"%d\n" % process.pid for process in started)
        watcher.stdin.flush()

    with watcher:
        yield mark


def _watch() -> None:
    # Each is looked up at once, so that psutil notices if its number is later reused.
    marked = []
    for line in sys.stdin:
        with contextlib.suppress(psutil.Error):
            marked.append(psutil.Process(int(line)))
    for process in marked:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _watch()
