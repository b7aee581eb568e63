"""Steps to solve a task with discovered goals, exploration included, against r-ppo with none.

python benchmarks/discovery.py [CASE ...] [--seed S] [--seeds N]
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import subgoal

EXAMPLES = Path(__file__).parent.parent / "examples"
WINDOW = 100
QUIET = {"run.evaluations": 0, "run.evaluation_episodes": 1, "run.workers": 0}


class Case(NamedTuple):
    task: str
    threshold: float
    """Solved is a mean return of this over `WINDOW` training episodes."""
    budget: int


CASES = {
    "DoorKey-8x8": Case("minigrid:MiniGrid-DoorKey-8x8-v0", 0.9, 200_000),
    "RedBlueDoors-6x6": Case("minigrid:MiniGrid-RedBlueDoors-6x6-v0", 0.9, 200_000),
    "KeyCorridorS3R2": Case("minigrid:MiniGrid-KeyCorridorS3R2-v0", 0.8, 200_000),
    "Unlock": Case("minigrid:MiniGrid-Unlock-v0", 0.9, 200_000),
    "Taxi": Case("Taxi-v4", 0.0, 200_000),
    "rooms": Case(f"{EXAMPLES / 'rooms.py'}:task", 0.9, 100_000),
}


def steps_to_solve(case, agent, seed, goals=None):
    """Infinity if the budget runs out first."""

    def solved(status):
        return status.episodes >= WINDOW and status.recent_return >= case.threshold

    with tempfile.TemporaryDirectory() as folder:
        options = {"seed": seed, "steps": case.budget, "settings": QUIET, "progress": False}
        run = subgoal.train(case.task, agent, goals=goals, out=folder, callback=solved, **options)
        metrics = run.metrics(["steps", "return"])
    totals = np.concatenate([[0], np.cumsum(metrics["return"], dtype=float)])
    good = (totals[WINDOW:] - totals[:-WINDOW]) / WINDOW >= case.threshold
    return min(map(int, metrics["steps"][WINDOW - 1 :][good]), default=math.inf)


def measure(name, seeds):
    case, ours, flat = CASES[name], [], []
    for seed in seeds:
        found = subgoal.discover(case.task, seed=seed)
        ours.append(found.steps + steps_to_solve(case, "default", seed, found.goals or None))
        flat.append(steps_to_solve(case, "r-ppo", seed))
        print(f"{name}, seed {seed}: {len(found.goals)} goals, {ours[-1]:,} against {flat[-1]:,}")
    bound = "over " if math.isinf(statistics.median(flat)) else ""
    ratio = min(statistics.median(flat), case.budget) / statistics.median(ours)
    print(f"{name}: by the medians, r-ppo needs {bound}{ratio:.2f} times the steps", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.cases:
        measure(name, range(arguments.seed, arguments.seed + arguments.seeds))
