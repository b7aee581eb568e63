"""Whether a controller reaches arguments that it never trained on, and what many arguments cost.

python benchmarks/arguments.py held-out --seeds 5
python benchmarks/arguments.py cost

Both use BabyAI's GoToLocal, where an argument is a kind of thing and a colour.
"""

import argparse
import dataclasses
import json
import random
import runpy
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

import subgoal

GO_TO = runpy.run_path(Path(__file__).parents[1] / "examples/babyai.py")["go_to"]
(FACE,) = GO_TO.goals
KINDS = ("key", "ball", "box")
TRIES, MOVES = 300, 64


def pair(thing):
    return OBJECT_TO_IDX[thing.type], COLOR_TO_IDX[thing.color]


def hold_out(seed):
    """4 of the 18 pairs. Each has its own colour, so every colour and kind is still trained on."""
    generator = random.Random(seed)
    kinds = [*KINDS, generator.choice(KINDS)]
    return set(zip(map(OBJECT_TO_IDX.get, kinds), generator.sample(range(6), 4), strict=True))


class NeverAsking(gym.Wrapper):
    """No mission names a pair that is held out. Such things still lie about."""

    def __init__(self, held_out):
        super().__init__(gym.make(GO_TO.env))
        self.held_out = held_out

    def reset(self, *, seed=None, options=None):
        result = self.env.reset(seed=seed)
        while pair(self.unwrapped.instrs.desc) in self.held_out:
            result = self.env.reset()
        return result


def arrivals(policy, pairs):
    """How often it comes to face one of those `pairs`, drawn from what the room holds."""
    env, generator, seed, arrived = GO_TO.make_env(), random.Random(0), 0, []
    while len(arrived) < TRIES:
        observation, info = env.reset(seed=(seed := seed + 1))
        things = {pair(each) for each in env.unwrapped.grid.grid if each and each.type in KINDS}
        # The mission's own thing is left out, so that the text cannot help.
        others = {pair(env.unwrapped.instrs.desc), tuple(FACE.achieved(observation, info))}
        if wanted := sorted(things & pairs - others):
            arrived.append(comes_to_face(generator.choice(wanted), policy, env, observation, info))
    return float(np.mean(arrived))


def comes_to_face(wanted, policy, env, observation, info):
    policy.reset()
    for _ in range(MOVES):
        observation, *_, info = env.step(policy.act(observation, info, lambda _: ("face", wanted)))
        if tuple(FACE.achieved(observation, info)) == wanted:
            return True
    return False


def held_out(seed, steps):
    unseen = hold_out(seed)

    def achieved(observation, info):
        # What never counts as achieved is never asked for, and never relabelled.
        faced = tuple(FACE.achieved(observation, info))
        return None if faced in unseen else faced

    goal = dataclasses.replace(FACE, achieved=achieved)
    task = dataclasses.replace(GO_TO, env=lambda: NeverAsking(unseen), goals=[goal])
    with tempfile.TemporaryDirectory() as folder:
        settings = {"run.evaluations": 0}
        subgoal.train(task, steps=steps, seed=seed, settings=settings, out=folder, progress=False)
        policy = subgoal.load(folder, GO_TO).policy()
    every = {(OBJECT_TO_IDX[kind], colour) for kind in KINDS for colour in range(6)}
    return {"held out": arrivals(policy, unseen), "trained on": arrivals(policy, every - unseen)}


def one_number(observation, info):
    kind, colour = FACE.achieved(observation, info)
    return 6 * (int(kind) - 4) + int(colour)


def milliseconds_per_step(space, steps=6_000):
    """Of training, after the first third, in which it compiles."""
    achieved = one_number if isinstance(space, Discrete) else FACE.achieved
    task = dataclasses.replace(GO_TO, goals=[subgoal.Goal("face", space=space, achieved=achieved)])
    settings = {"run.evaluations": 0, "run.evaluation_episodes": 1}
    with tempfile.TemporaryDirectory() as folder:
        timing = subgoal.train(
            task, steps=steps, settings=settings, out=folder, progress=False
        ).timing()
    later = timing["steps"] > steps / 3
    return round(1000 * np.ptp(timing["seconds"][later]) / np.ptp(timing["steps"][later]), 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["held-out", "cost"])
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=100_000)
    options = parser.parse_args()
    if options.what == "cost":
        for space in (
            FACE.space,
            MultiDiscrete([8, 30], start=[4, 0]),
            Discrete(100),
            Discrete(1000),
        ):
            print(json.dumps({"space": str(space), "ms": milliseconds_per_step(space)}), flush=True)
    else:
        for seed in range(options.seed, options.seed + options.seeds):
            print(json.dumps({"seed": seed} | held_out(seed, options.steps)), flush=True)
