"""What each part of `rh-q` is worth: the steps to solve a task with it turned off.

python benchmarks/leave_one_out.py novelty mishap

Most parts are tried on a task where they mattered for seeds from 100 up.
`nothing` gives the whole agent's figures.
"""

import argparse
import json

from steps_to_solve import ROWS, solve


def both(name, value):
    return {f"controller.{name}": value, f"meta.{name}": value}


BUDGETS = {
    "errands": 300_000,
    "office": 250_000,
    "gridworld": 500_000,
    "corridor": 100_000,
    "decoy": 60_000,
    "doorkey-16": 100_000,
    "key-corridor-3": 80_000,
    "key-corridor-6": 500_000,
    "mountain_car": 300_000,
}
WITHOUT = {
    "nothing": ({}, list(BUDGETS)),
    "mishap": ({"goals.mishap": 0.0}, ["errands"]),
    "hurry": ({"goals.hurry": 0.0}, ["errands"]),
    "weight_below": ({"meta.weight_below": 1.0}, ["errands"]),
    "weight_decay": (both("weight_decay", 0.0), ["errands"]),
    "all_goals": ({"controller.all_goals": False}, ["office"]),
    "variety": (both("variety", 0.0), ["office"]),
    "gap": ({"controller.gap": 0.0}, ["gridworld"]),
    "average": (both("average", 1.0), ["gridworld"]),
    "per_choice": ({"goals.per_choice": 1.0}, ["corridor"]),
    "epsilon": (both("epsilon", 0.0), ["decoy"]),
    "trace_decay": (both("trace_decay", 0.0), ["key-corridor-3"]),
    "near_events": (both("near_events", 0.0), ["key-corridor-3"]),
    "restlessness": ({"controller.restlessness": 0.0}, ["key-corridor-3"]),
    "cell_features": (both("cell_features", 0), ["key-corridor-3", "doorkey-16"]),
    "nearness": ({"meta.nearness": 0.0}, ["key-corridor-6"]),
    "novelty": ({"controller.novelty": 0.0}, ["mountain_car"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=WITHOUT, help="by default, all")
    parser.add_argument("--rows", nargs="+", choices=BUDGETS, help="in place of each part's own")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for part in options.parts or WITHOUT:
        changes, rows = WITHOUT[part]
        for name in options.rows or rows:
            for seed in range(options.seed, options.seed + options.seeds):
                found = solve(ROWS[name], "rh-q", seed, BUDGETS[name], changes)
                print(json.dumps({"without": part, "row": name, "seed": seed} | found), flush=True)
