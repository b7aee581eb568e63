"""The cores and memory that this process may use, which in a container are not the host's."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_UNREADABLE = (OSError, ValueError, KeyError)
"""A limit that is not set has no file, or the word `max` in it."""


@functools.cache
def cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(*_UNREADABLE):
                quota, period = map(int, _words(group, *files))
                counts.append(max(0, math.ceil(quota / period)))
    return min(filter(None, counts), default=1)


def free_bytes() -> int:
    amounts = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for *files, cached in (
            ("memory.max", "memory.current", "inactive_file"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ):
            with contextlib.suppress(*_UNREADABLE):
                limit, used = map(int, _words(group, *files))
                # Files that were read long ago count as used, and give way when asked.
                stat = _words(group, "memory.stat")
                amounts.append(limit - used + int(stat[stat.index(cached) + 1]))
    return min(amounts)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's, in either version of Linux's cgroups, and those around it."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / each for each in (group, *group.parents))


def _words(group: Path, *files: str) -> list[str]:
    return [word for name in files for word in (group / name).read_text().split()]
