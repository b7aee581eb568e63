"""How often does `compare` credit hierarchy or memory where neither can matter?

    python benchmarks/false_credit.py runs/false-credit

In these tasks no step depends on an earlier one. Each is compared once with many seeds, and those
are then judged in groups, each as a study of its own. Run it again to resume.
"""

import argparse
import dataclasses
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import msgspec
import numpy as np

import subgoal
from subgoal import Goal, Task

ARMS = 4


class Bandit(subgoal.JaxEnv):
    """A sign, if there is one, turns the arms' payments around."""

    action_space = gym.spaces.Discrete(ARMS)
    observation_space = gym.spaces.Box(0, 1, (ARMS,), np.float32)

    def __init__(self, payments, signs=1, noise=0.0, pulls=1):
        self.payments, self.signs, self.noise, self.max_steps = payments, signs, noise, pulls

    def reset(self, key):
        return {"sign": jax.random.randint(key, (), 0, self.signs), "arm": jnp.int32(-1)}

    def step(self, state, action, key):
        paid = jnp.array(self.payments)[(action + state["sign"]) % ARMS]
        noise = self.noise * jax.random.normal(key)
        after = self.reset(jax.random.fold_in(key, 1)) | {"arm": action}
        return subgoal.Outcome(after, paid + noise, self.max_steps == 1)

    def observe(self, state):
        return jax.nn.one_hot(state["sign"], ARMS)

    def facts(self, state):
        return {"arm": state["arm"]}


GOALS = [Goal(f"arm {arm}", lambda _, info, arm=arm: info["arm"] == arm) for arm in (0, 1)]
TASKS = [
    Task(Bandit([0.0, 1.0, 0.0, 0.0]), GOALS, name="one-arm-pays"),
    Task(Bandit([0.2, 0.4, 0.6, 0.5], noise=0.5), GOALS, name="noisy-arms"),
    Task(Bandit([1.0, 0.0, 0.0, 0.0], signs=ARMS), GOALS, name="signed-arms"),
    Task(Bandit([0.0, 0.0, 0.0, 0.0], noise=1.0), GOALS, name="only-noise"),
    Task(Bandit([1.0, 0.0, 0.0, 0.0], pulls=8), GOALS, name="repeated"),
    Task(Bandit([1.0, 0.0, 0.0, 0.0], signs=ARMS, pulls=8), GOALS, name="repeated-signed"),
]


def with_seeds(study, first, count):
    cells = [
        dataclasses.replace(
            result, cell=msgspec.structs.replace(result.cell, first_seed=first, seeds=count)
        )
        for result in study.cells
    ]
    return subgoal.Study(study.path, study.record, cells)


def credits(study):
    return any(each.claim.about and each.verdict == "holds" for each in study.claims)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--steps", type=int, default=10_000)
    given = parser.parse_args()
    first, seeds = given.first_seed, given.seeds
    for task in TASKS:
        out = given.out / task.name
        study = subgoal.compare(task, out, seed=first, seeds=seeds, steps=given.steps)
        for size in (5, 10):
            starts = range(first, first + seeds - size + 1, size)
            credited = sum(credits(with_seeds(study, start, size)) for start in starts)
            print(f"{task.name}, {size} seeds: credit in {credited} of {len(starts)} studies")


if __name__ == "__main__":
    main()
