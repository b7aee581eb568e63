"""The tutorial's task: read a notice at one end of a hall, and open the right door at the other.

subgoal train examples/two_doors.py:task
"""

import gymnasium as gym
import numpy as np

import subgoal
from subgoal import Goal

COLOURS = [None, "red", "blue"]
RGB = {None: (230, 230, 230), "red": (220, 50, 50), "blue": (50, 90, 220)}


class TwoDoors(gym.Env):
    """The agent sees its cell, and in cell 0 the colour of the door that pays."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gym.spaces.MultiDiscrete([7, 3])
    action_space = gym.spaces.Discrete(4)  # left, right, open red, open blue

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.paying, self.opened = 3, self.np_random.choice(COLOURS[1:]), None
        return self.observe(), {}

    def step(self, action):
        if action < 2:
            self.cell = min(6, max(0, self.cell + (1 if action else -1)))
        elif self.cell == 6:
            self.opened = COLOURS[action - 1]
        return self.observe(), float(self.opened == self.paying), bool(self.opened), False, {}

    def observe(self):
        return np.array([self.cell, COLOURS.index(self.paying if self.cell == 0 else None)])

    def render(self):
        hall = np.array([[RGB[self.paying], *[RGB[None]] * 6, RGB[self.opened]]], np.uint8)
        hall[0, self.cell] //= 3
        return hall


def label(observation, info):
    cell, notice = observation
    return f"notice:{COLOURS[notice]}" if notice else f"cell:{cell}"


task = subgoal.Task(
    env=lambda: gym.wrappers.TimeLimit(TwoDoors(), 40),
    facts=lambda env: {"at_doors": env.cell == 6, "opened": env.opened},
    goals=[
        Goal("notice", reached=lambda observation, info: observation[0] == 0, once=True),
        Goal("doors", reached="at_doors"),
        Goal("red", reached=lambda _, info: info["opened"] == "red", available="at_doors"),
        Goal("blue", reached=lambda _, info: info["opened"] == "blue", available="at_doors"),
    ],
    success=lambda observation, info: info["previous"]["reward"] > 0,
    label=label,
    steps=20_000,
)
