"""How many steps an agent needs until its greedy play succeeds often enough.

python benchmarks/steps_to_solve.py errands office --seeds 5

Training pauses when a short evaluation reaches the wanted success or return. A seed has solved the
task if 200 further episodes agree, and otherwise it trains on.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import subgoal

HERE = Path(__file__).parent


class Row(NamedTuple):
    task: str
    wanted: float
    budget: int
    every: int
    """Steps between short evaluations."""
    settings: tuple = ()
    measure: str = "success"


def hard(name, *rest):
    return Row(f"{HERE}/minigrid_hard.py:{name}", *rest)


def example(name, *rest):
    return Row(f"{HERE.parent}/examples/{name}", *rest)


def public(name, *rest):
    return example(name, *rest)._replace(measure="mean_return")


ROWS = {
    "errands": Row("errands", 0.95, 200_000, 10_000),
    "office": Row("office", 0.95, 300_000, 10_000),
    "craft": Row("craft", 0.95, 1_000_000, 50_000),
    "crafting": Row("crafting", 0.95, 200_000, 10_000),
    "cued": Row("gridworld", 0.9, 2_000_000, 100_000, (("task.cued", True), ("task.goals", 3))),
    "gridworld": Row("gridworld", 0.95, 1_000_000, 50_000),
    "corridor": Row("corridor", 0.95, 100_000, 2_000, (("controller.kind", "learned"),)),
    "montezuma": Row("montezuma", 0.95, 500_000, 50_000),
    "doorkey-5": public("doorkey.py:small", 0.9, 50_000, 2_000),
    "doorkey-8": public("doorkey.py:task", 0.9, 200_000, 4_000),
    "unlock": public("minigrid_tasks.py:unlock", 0.9, 50_000, 2_000),
    "key-corridor-1": public("minigrid_tasks.py:key_corridor", 0.9, 50_000, 2_000),
    "key-corridor-3": public("minigrid_tasks.py:key_corridor_large", 0.8, 250_000, 5_000),
    "red-blue-doors": public("minigrid_tasks.py:red_blue_doors", 0.9, 200_000, 2_000),
    "memory-public": public("minigrid_tasks.py:memory", 0.9, 400_000, 5_000),
    "taxi": public("taxi.py:task", 0, 300_000, 4_000),
    "go-to": example("babyai.py:go_to", 0.95, 300_000, 20_000),
    "pick-up": example("babyai.py:pick_up", 0.9, 2_000_000, 40_000),
    "in-order": example("babyai.py:in_order", 0.9, 2_000_000, 40_000),
    "maze": example("robotics.py:maze", 0.95, 300_000, 30_000),
    "large-maze": example("robotics.py:large_maze", 0.9, 1_000_000, 50_000),
    "reach": example("robotics.py:reach", 1, 30_000, 5_000),
    "push": example("robotics.py:push", 0.9, 500_000, 25_000),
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
        for name in ("plain", "tiny", "huge", "only_costs", "pit", "decoy", "useless_goals")
    },
}


def steered(run, tries=100):
    """How often the controller gets from the start to a named goal that is drawn at random."""
    policy, env, generator, arrivals = run.policy(), run.task.make_env(), random.Random(0), 0

    def draw(choice):
        return generator.choice([goal for goal in choice.offered if goal != "(task)"])

    for seed in range(tries):
        observation, info = env.reset(seed=seed)
        policy.reset()
        action, ending, over = policy.act(observation, info, draw), None, False
        while not (ending or over):
            observation, _, terminated, truncated, info = env.step(action)
            action, over = policy.act(observation, info), terminated or truncated
            ending = policy.choices and policy.choices[-1].ending
        arrivals += ending == "reached"
    return arrivals / tries


def solve(row, agent, seed, budget, changes, steer=False, start_from=None):
    def score(evaluation):
        return getattr(evaluation, row.measure)

    def hopeful(status):
        return bool(status.evaluation) and score(status.evaluation) >= row.wanted

    marks = {"run.evaluations": budget // row.every, "run.evaluation_episodes": 200}
    settings, began = dict(row.settings) | marks | changes, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        while True:
            given = {"steps": budget, "seed": seed, "settings": settings, "out": folder}
            given["start_from"] = start_from
            run = subgoal.train(row.task, agent, callback=hopeful, progress=False, **given)
            (result,) = run.summary.seeds
            if (solved := score(result) >= row.wanted) or result.steps >= budget:
                break
        seconds = round(time.monotonic() - began)
        steering = {"steered": steered(run)} if steer else {}
    times = {goal.goal: goal.met * (1 + (goal.repeats or 0)) for goal in result.goals}
    unasked = sum(times[goal.goal] * (goal.unasked or 0) for goal in result.goals)
    return {
        "solved": solved,
        "steps": result.steps,
        "score": round(score(result), 3),
        "named": round(result.named_moves, 3),
        "unasked": round(unasked / (sum(times.values()) or 1), 3),
        "seconds": seconds,
    } | steering


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--agent", default="default")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="in place of each row's budget")
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    parser.add_argument("--steer", action="store_true", help="also try the goals one by one")
    options = parser.parse_args()
    for name in options.rows:
        for seed in range(options.seed, options.seed + options.seeds):
            budget = options.steps or ROWS[name].budget
            found = solve(ROWS[name], options.agent, seed, budget, options.set, options.steer)
            print(
                json.dumps({"row": name, "agent": options.agent, "seed": seed} | found), flush=True
            )
