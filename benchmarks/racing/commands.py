"""The rows that time every other command on a small input and on one ten times larger."""

from collections.abc import Callable
from dataclasses import dataclass

from racing.growth import MANY_GOALS
from racing.laps import run_lap
from racing.table import timed
from racing.track import EXAMPLES

_MOST_SECONDS = 60
_TWO_DOORS = f"{EXAMPLES}/two_doors.py:task"


@dataclass(frozen=True)
class Command:
    work: str
    unit: str
    smaller: int
    arguments: Callable[[int], list[str]]
    preparation: Callable[[int], list[str]] | None = None
    """A command that makes the input, and leaves what it compiled in the cache."""

    def __call__(self, track):
        sizes = [self.smaller] if track.quick else [self.smaller, 10 * self.smaller]
        track.python("subgoal")  # Here, or both threads would warm it up.
        laps = track.side_by_side(lambda size: self._lap(track, size), sizes)
        small, *large = (
            timed(self.work, f"{size:,} {self.unit}", [lap])
            for size, lap in zip(sizes, laps, strict=True)
        )
        return [small, *(line.with_ratio(line, small) for line in large)]

    def _lap(self, track, size):
        folder = track.folder()
        if self.preparation:
            run_lap(track.subgoal(*self.preparation(size)), folder)
        return run_lap(track.subgoal(*self.arguments(size)), folder, _MOST_SECONDS)


def _pixel_run(stored, more=0):
    """A two-level run that fills its replay, with few updates so that it gets there soon."""
    changes = {
        "task.observation": "pixels",
        "training.period": 128,
        "controller.replay": stored,
        "run.evaluations": 0,
        "run.evaluation_episodes": 1,
    }
    assignments = [f"--set={key}={value}" for key, value in changes.items()]
    budget = f"--steps={stored + more}"
    return ["train", "gridworld", "--agent=hdrqn-v1", budget, "--out=run", *assignments]


def _study(seeds):
    return ["study", f"{EXAMPLES}/memory.toml", f"--seeds={seeds}", "--episodes=200", "--out=study"]


ROWS = {
    "solve": Command(
        "`solve stochastic-corridor`",
        "cells",
        5,
        lambda cells: ["solve", "stochastic-corridor", f"--set=task.length={cells}"],
    ),
    "explain": Command(
        "`explain`",
        "episodes",
        200,
        lambda episodes: ["explain", "run", f"--task={_TWO_DOORS}", f"--episodes={episodes}"],
        lambda _: ["train", _TWO_DOORS, "--steps=10000", "--out=run"],
    ),
    "report": Command(
        "`report`",
        "seeds",
        3,
        lambda _: ["report", "run"],
        lambda seeds: ["train", "corridor", f"--seeds={seeds}", "--out=run"],
    ),
    "check": Command("`check`", "goals", 3, lambda goals: ["check", f"{MANY_GOALS}:goals_{goals}"]),
    "study": Command("`study`", "seeds a cell", 3, _study),
    "resume": Command(
        "Resuming a pixel run",
        "steps of replay",
        10_000,
        lambda stored: _pixel_run(stored, more=2048),
        _pixel_run,
    ),
}
