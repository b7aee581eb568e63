"""The rows that time one job on a GPU, and on all the cores of the same machine."""

from dataclasses import replace
from functools import partial

from racing.job import Job
from racing.laps import run_lap
from racing.table import Line
from racing.track import DOORKEY

_PLATFORMS = {"GPU": "cuda", "CPU": "cpu"}
_WIDE = {"training.envs": 4096}


def _on_both(work, job, track):
    budget = track.size(job.budget, job.budget // 10)
    command, lines = track.ours(replace(job, seed=track.seeds[0], budget=budget)), []
    for side, platform in _PLATFORMS.items():
        folder = track.folder()
        cold, warm = (run_lap(command, folder, platform=platform) for _ in range(2))
        line = Line(work, side, [warm.seconds], "s").with_costs([warm])
        lines.append(replace(line, cold_start=cold.start_up, warm_start=warm.start_up))
    gpu, cpu = lines
    return [gpu, cpu.with_ratio(cpu, gpu)]


_JOBS = {
    "gpu-one-seed": ("`gridworld`", Job("gridworld", 500_000)),
    "gpu-wide": ("4,096 environments", Job("gridworld", 2_000_000, settings=_WIDE)),
    "gpu-seeds": ("32 seeds", Job("gridworld", 200_000, seeds=32)),
    "gpu-pixels": ("Pixels", Job("gridworld", 150_000, settings={"task.observation": "pixels"})),
    "gpu-host": ("DoorKey-8x8", Job(DOORKEY, 30_000)),
}
ROWS = {name: partial(_on_both, *each) for name, each in _JOBS.items()}
