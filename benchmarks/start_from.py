"""How many steps a new task on the same goals takes, from nothing and from a trained run.

python benchmarks/start_from.py errands office --seeds 5

Each seed starts from a run of its own. A task is solved as in `steps_to_solve.py`.
"""

import argparse
import json
import tempfile
from typing import NamedTuple

from steps_to_solve import HERE, Row, solve

import subgoal


class Family(NamedTuple):
    task: str
    trained: int
    """The steps of the run to start from."""
    new: dict[str, Row]


def built_in(name, trained, budget, every, changes=("reward", "map")):
    tasks = {change: f"{HERE}/new_tasks.py:{name}_{change}" for change in changes}
    return Family(name, trained, {key: Row(tasks[key], 0.95, budget, every) for key in tasks})


def minigrid(file, small, large):
    return Family(f"{file}:{small}", 100_000, {"size": Row(f"{file}:{large}", 0.9, 300_000, 5_000)})


FAMILIES = {
    "errands": built_in("errands", 200_000, 300_000, 5_000),
    "office": built_in("office", 150_000, 300_000, 5_000),
    "craft": built_in("craft", 200_000, 400_000, 5_000),
    "gridworld": built_in("gridworld", 500_000, 1_000_000, 10_000, ["reward"]),
    "crafting": built_in("crafting", 60_000, 100_000, 2_000, ["reward"]),
    "doorkey": minigrid(HERE.parent / "examples/doorkey.py", "task", "large"),
    "key-corridor": minigrid(HERE / "minigrid_hard.py", "key_corridor_3", "key_corridor_4"),
}


def measure(name, seed):
    task, steps, new = FAMILIES[name]
    with tempfile.TemporaryDirectory() as folder:
        source = subgoal.train(task, steps=steps, seed=seed, out=folder, progress=False)
        for change, row in new.items():
            found = {"family": name, "new": change, "seed": seed}
            for start, run in ("from nothing", None), ("from the run", source):
                result = solve(row, "default", seed, row.budget, {}, start_from=run)
                found[start] = result["steps"] if result["solved"] else None
            print(json.dumps(found), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="+", choices=FAMILIES)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.families:
        for seed in range(options.seed, options.seed + options.seeds):
            measure(name, seed)
