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
    trained: int
    """The steps of the run to start from."""
    budget: int
    every: int
    changes: tuple = ("reward", "map")


FAMILIES = {
    "errands": Family(200_000, 300_000, 5_000),
    "office": Family(150_000, 300_000, 5_000),
    "craft": Family(200_000, 400_000, 5_000),
    "gridworld": Family(500_000, 1_000_000, 10_000, ("reward",)),
    "crafting": Family(60_000, 100_000, 2_000, ("reward",)),
}


def measure(name, seed):
    family = FAMILIES[name]
    with tempfile.TemporaryDirectory() as folder:
        source = subgoal.train(name, steps=family.trained, seed=seed, out=folder, progress=False)
        for change in family.changes:
            row = Row(f"{HERE}/new_tasks.py:{name}_{change}", 0.95, family.budget, family.every)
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
