"""Runs one contestant's process, and notes when it says what and how much memory it holds."""

import contextlib
import json
import math
import os
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
_SECONDS_BETWEEN_SAMPLES = 0.2


class LapError(Exception):
    pass


@dataclass
class Lap:
    lines: list[tuple[float, str]] = field(default_factory=list)
    """What the process wrote, each with the seconds since it was started."""
    seconds: float = 0.0
    peak_bytes: int = 0
    cut_short: bool = False

    @property
    def reports(self):
        return [json.loads(line) | {"at": at} for at, line in self.lines if is_report(line)]

    @property
    def start_up(self):
        return next((report["at"] for report in self.reports), None)

    @property
    def steps(self):
        return sum({report["seed"]: report["steps"] for report in self.reports}.values())

    @property
    def rate(self):
        """Steps a second after start-up. Several seeds share no such moment, so theirs has it."""
        reports = self.reports
        if len({report["seed"] for report in reports}) > 1:
            return self.steps / reports[-1]["at"]
        steps = reports and self.steps - reports[0]["steps"]
        return steps / (reports[-1]["at"] - reports[0]["at"]) if steps else None


def is_report(line):
    return line.startswith('{"')


def environment(folder, platform):
    """With a compilation cache of its own in `folder`."""
    paths = [os.environ.get("PYTHONPATH"), ROOT / "benchmarks", ROOT / "src"]
    ignored = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR")
    return {name: value for name, value in os.environ.items() if name not in ignored} | {
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
        "XDG_CACHE_HOME": str(folder),
        "JAX_PLATFORMS": platform,
        # Matplotlib would list the fonts again in every empty cache.
        "MPLCONFIGDIR": str(folder.parent / "matplotlib"),
    }


def run_lap(command, folder, limit=math.inf, until=None, platform="cpu"):
    """Until the process ends, `limit` seconds pass, or it writes a line that satisfies `until`."""
    lap, enough, began = Lap(), threading.Event(), time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=environment(folder, platform),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    def listen():
        for line in process.stdout:
            lap.lines.append((time.perf_counter() - began, line))
            if until and until(line):
                lap.cut_short = True
                break
        lap.seconds = time.perf_counter() - began
        enough.set()

    listener = threading.Thread(target=listen)
    listener.start()
    while not enough.wait(_SECONDS_BETWEEN_SAMPLES):
        held = _for_each_process(process.pid, lambda member: member.memory_info().rss)
        lap.peak_bytes = max(lap.peak_bytes, sum(held))
        if time.perf_counter() - began > limit:
            lap.cut_short = True
            break
    if lap.cut_short:
        _for_each_process(process.pid, psutil.Process.kill)
    listener.join()
    # The kernel's own peak catches what falls between samples.
    _, status, usage = os.wait4(process.pid, 0)
    lap.peak_bytes = max(lap.peak_bytes, usage.ru_maxrss * 1024)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and not lap.cut_short:
        output = "".join(line for _, line in lap.lines[-20:])
        raise LapError(f"{' '.join(process.args)} ended with {process.returncode}:\n{output}")
    return lap


def _for_each_process(pid, action):
    """On a process and its descendants, any of which may end meanwhile."""
    leader, results = psutil.Process(pid), []
    for member in [leader, *leader.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            results.append(action(member))
    return results
