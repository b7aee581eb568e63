"""Tiny tasks for studies that really train. They share their shapes, and so one compilation."""

import os
from pathlib import Path

import gymnasium as gym

import subgoal

FILE = __file__
SMALL = {
    "training": {"envs": 2, "period": 4},
    "controller": {"layers": [4], "head_layers": [], "trace_length": 4, "batch": 8, "epochs": 1},
    "run": {"evaluation_episodes": 20, "evaluations": 2, "workers": 0},
}
_PAST_THE_SURVEY = 220


class Coin(gym.Env):
    """Shows a coin, and pays for naming it. `mishap` strikes once training is under way."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, mishap=None):
        self.mishap, self.steps = mishap, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.side, {}

    def step(self, action):
        self.steps += 1
        if self.mishap and self.steps == _PAST_THE_SURVEY:
            self.mishap()
        return self.side, float(action == self.side), True, False, {}


def design(*names, **keys):
    tasks = [f"{FILE}:{name}" if isinstance(name, str) else name for name in names]
    return {"tasks": tasks, "agents": ["ppo"], "seeds": 2, "steps": 480, "settings": SMALL} | keys


def numbers(study):
    """All that a study measured, but for time."""
    return [
        [(seed.result, seed.totals, seed.greedy["return"]) for seed in cell.seeds]
        for cell in study.cells
    ]


def dies_once(marker):
    def mishap():
        if not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)

    return subgoal.Task(env=lambda: Coin(mishap), name="dies once")


def _complain():
    raise RuntimeError("the coin rolled away")


fair = subgoal.Task(env=Coin)
broken = subgoal.Task(env=lambda: Coin(_complain))
announcing = subgoal.Task(env=lambda: Coin(Path("under-way").touch))
