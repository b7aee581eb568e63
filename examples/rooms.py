"""Four rooms on a fixed map, with no goals: walk from the top left to the star.

subgoal discover examples/rooms.py:task --out rooms.toml
"""

import gymnasium as gym
import numpy as np

import subgoal

PLAN = [
    "#############",
    "#     #     #",
    "#     #     #",
    "#           #",
    "#     #     #",
    "#     #     #",
    "## ####     #",
    "#     ### ###",
    "#     #     #",
    "#     #     #",
    "#           #",
    "#     #    *#",
    "#############",
]
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Rooms(gym.Env):
    """The agent sees its row and column."""

    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self, plan=PLAN):
        self.plan = np.array([list(row) for row in plan])
        self.observation_space = gym.spaces.MultiDiscrete(self.plan.shape)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.array([1, 1])
        return self.place, {}

    def step(self, action):
        if self.plan[*self.place + MOVES[action]] != "#":
            self.place = self.place + MOVES[action]
        arrived = self.plan[*self.place] == "*"
        return self.place, float(arrived), arrived, False, {}


task = subgoal.Task(
    env=lambda: gym.wrappers.TimeLimit(Rooms(), 200),
    success=lambda observation, info: info["previous"]["reward"] > 0,
    steps=50_000,
)
