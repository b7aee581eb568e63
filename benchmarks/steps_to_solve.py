"""How many steps an agent needs until its greedy play succeeds often enough.

python benchmarks/steps_to_solve.py errands office --agent rh-q --seeds 5

Training pauses when a short evaluation reaches the wanted success. A seed has solved the task if
200 further episodes agree, and otherwise it trains on.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import subgoal

HERE = Path(__file__).parent


class Row(NamedTuple):
    task: str
    success: float
    budget: int
    every: int
    """Steps between short evaluations."""
    settings: tuple = ()


def hard(name, *rest):
    return Row(f"{HERE}/minigrid_hard.py:{name}", *rest)


ROWS = {
    "errands": Row("errands", 0.95, 200_000, 10_000),
    "office": Row("office", 0.95, 300_000, 10_000),
    "craft": Row("craft", 0.95, 1_000_000, 50_000),
    "crafting": Row("crafting", 0.95, 200_000, 10_000),
    "cued": Row("gridworld", 0.9, 2_000_000, 100_000, (("task.cued", True), ("task.goals", 3))),
    "memory-7": hard("memory_7", 0.95, 100_000, 10_000),
    "memory-13": hard("memory_13", 0.95, 300_000, 20_000),
    "memory-17": hard("memory_17", 0.95, 1_000_000, 40_000),
    "doorkey-16": hard("doorkey_16", 0.9, 300_000, 20_000),
    "key-corridor-6": hard("key_corridor_6", 0.9, 1_000_000, 50_000),
    "obstructed-2": hard("obstructed_2", 0.9, 1_000_000, 50_000),
    "obstructed-full": hard("obstructed_full", 0.9, 5_000_000, 250_000),
    **{
        name: Row(f"{HERE}/untuned.py:{name}", 0.9, 300_000, 20_000)
        for name in ("courier", "mountain_car", "workshop")
    },
    **{
        name: Row(f"{HERE}/rewards.py:{name}", 0.95, 60_000, 2_000)
        for name in ("plain", "tiny", "huge", "only_costs", "pit", "useless_goals")
    },
}


def solve(row, agent, seed, budget, changes):
    def hopeful(status):
        return bool(status.evaluation) and status.evaluation.success >= row.success

    marks = {"run.evaluations": budget // row.every, "run.evaluation_episodes": 200}
    settings, began = dict(row.settings) | marks | changes, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        while True:
            given = {"steps": budget, "seed": seed, "settings": settings, "out": folder}
            run = subgoal.train(row.task, agent, callback=hopeful, progress=False, **given)
            (result,) = run.summary.seeds
            if (solved := result.success >= row.success) or result.steps >= budget:
                break
    moves = {goal.goal: goal.chosen * (goal.moves or 0) for goal in result.goals if goal.level == 1}
    return {
        "solved": solved,
        "steps": result.steps,
        "success": result.success,
        "named": round(1 - moves.get("(task)", result.length) / result.length, 3),
        "seconds": round(time.monotonic() - began),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--agent", default="rh-q")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="in place of each row's budget")
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    options = parser.parse_args()
    for name in options.rows:
        for seed in range(options.seed, options.seed + options.seeds):
            budget = options.steps or ROWS[name].budget
            found = solve(ROWS[name], options.agent, seed, budget, options.set)
            print(
                json.dumps({"row": name, "agent": options.agent, "seed": seed} | found), flush=True
            )
