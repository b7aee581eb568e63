"""Mazes whose plan says what there is to discover."""

import gymnasium as gym
import numpy as np

import subgoal

MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
LOCKED = ["#########", "#   #P  #", "#   #   #", "#   D   #", "#K  #  *#", "#########"]


class Maze(gym.Env):
    """Walking takes K, the key to door D, or P, a pebble. The star pays once any B was pressed."""

    action_space = gym.spaces.Discrete(4, start=10)

    def __init__(self, plan, space, view):
        self.plan, self.observation_space, self.view = plan, space, view

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.touched, self.moves = (1, 1), set(), 0
        return self.view(self), {}

    def step(self, action):
        row, column = map(int, np.add(self.place, MOVES[action - 10]))
        thing, self.moves = self.plan[row][column], self.moves + 1
        if thing != "#" and (thing != "D" or "K" in self.touched):
            self.place = row, column
            self.touched |= {thing} & set("KDPB")
        won = thing == "*" and ("B" in self.touched or "B" not in "".join(self.plan))
        return self.view(self), float(won), won, self.moves == 80, {}


def maze(plan=LOCKED, space=None, view=lambda env: np.array(env.place), facts=None):
    space = space or gym.spaces.MultiDiscrete([len(plan), len(plan[0])])
    return subgoal.Task(env=lambda: Maze(plan, space, view), facts=facts)
