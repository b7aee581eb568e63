"""Three tasks on which a plain hierarchy fails, because of how their goals are chosen."""

import gymnasium as gym
import numpy as np

from subgoal import Goal, Task

MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def won(observation, info):
    return info["previous"]["reward"] > 0


class Hallway(gym.Env):
    """A sign on one cell of a hallway says which of the two doors at its end pays."""

    LENGTH = 10
    observation_space = gym.spaces.MultiDiscrete([LENGTH, 3])
    action_space = gym.spaces.Discrete(4)  # back, on, left door, right door

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.door = 0, None
        self.sign_at, self.paying = self.np_random.integers(2, 6), self.np_random.integers(2)
        return self.observe(), {}

    def step(self, action):
        if action < 2:
            self.cell = int(np.clip(self.cell + 2 * action - 1, 0, self.LENGTH - 1))
        elif self.cell == self.LENGTH - 1:
            self.door = action - 2
        return self.observe(), float(self.door == self.paying), self.door is not None, False, {}

    def observe(self):
        return np.array([self.cell, (1 + self.paying) * (self.cell == self.sign_at)])


class Vault(gym.Env):
    """Pull the lever (L) to open the gate (G), then walk to the treasure (T). X is walled in."""

    MAP = (
        "###########",
        "#L...#....#",
        "#....#.##.#",
        "#....G.#T.#",
        "#....#.####",
        "#....#.#X##",
        "###########",
    )
    observation_space = gym.spaces.MultiDiscrete([len(MAP), len(MAP[0]), 2])
    action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.open = tuple(self.np_random.integers([2, 1], [6, 5])), False
        return np.array([*self.place, 0]), {"tile": "."}

    def step(self, action):
        row, column = np.add(self.place, MOVES[action])
        if self.MAP[row][column] not in ("#" if self.open else "#G"):
            self.place = row, column
        tile = self.MAP[self.place[0]][self.place[1]]
        self.open |= tile == "L"
        seen = np.array([*self.place, self.open])
        return seen, float(tile == "T"), tile == "T", False, {"tile": tile}


def limited(env, steps):
    return lambda: gym.wrappers.TimeLimit(env(), steps)


def on(name, tile):
    return Goal(name, reached=lambda _, info: info["tile"] == tile)


mid_option_cue = Task(
    env=limited(Hallway, 60),
    facts=lambda env: {"at_end": env.cell == env.LENGTH - 1, "door": env.door},
    goals=[
        Goal("end of hallway", reached="at_end"),
        Goal("left door", reached=lambda _, info: info["door"] == 0, available="at_end"),
        Goal("right door", reached=lambda _, info: info["door"] == 1, available="at_end"),
    ],
    success=won,
)
goals_stop_short = Task(limited(Vault, 100), [on("lever", "L"), on("gate", "G")], success=won)
unreachable_goal = Task(
    limited(Vault, 100), [on("lever", "L"), on("alcove", "X"), on("treasure", "T")], success=won
)
