"""Three tasks that played no part in choosing the defaults."""

import gymnasium as gym
import numpy as np

from subgoal import Goal, Task


class Courier(gym.Env):
    """A puck with inertia fetches a parcel from a random place and brings it home. In metres."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (7,), np.float64)
    action_space = gym.spaces.Box(-3, 3, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.parcel = 60 * np.array([np.cos(angle), np.sin(angle)])
        self.place, self.speed, self.loaded = np.zeros(2), np.zeros(2), False
        return self.observe(), {}

    def step(self, action):
        self.speed = 0.7 * self.speed + action
        self.place = np.clip(self.place + self.speed, -100, 100)
        self.loaded |= bool(np.linalg.norm(self.place - self.parcel) < 15)
        home = self.loaded and np.linalg.norm(self.place) < 15
        return self.observe(), 250.0 * home, bool(home), False, {}

    def observe(self):
        return np.concatenate([self.place, self.speed, self.parcel - self.place, [self.loaded]])


class Workshop(gym.Env):
    """On a ring of 12 sites, gather three logs and an ore, then forge. Every step costs a little.

    An action is a move and a tool. The wrong tool at the forge wastes all that was gathered.
    """

    FOREST, MINE, FORGE = 2, 6, 9
    observation_space = gym.spaces.Dict(
        site=gym.spaces.Discrete(12), bag=gym.spaces.MultiDiscrete([4, 2])
    )
    action_space = gym.spaces.MultiDiscrete([3, 4], start=[-1, 0])  # none, axe, pick, hammer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.site, self.logs, self.ore = int(self.np_random.integers(12)), 0, 0
        return self.observe(), {}

    def step(self, action):
        move, tool = map(int, action)
        self.site = (self.site + move) % 12
        self.logs = min(3, self.logs + ((self.site, tool) == (self.FOREST, 1)))
        self.ore |= (self.site, tool) == (self.MINE, 2)
        forged = (self.site, tool, self.logs, self.ore) == (self.FORGE, 3, 3, 1)
        if self.site == self.FORGE and tool and not forged:
            self.logs = self.ore = 0
        return self.observe(), 10.0 if forged else -0.1, forged, False, {}

    def observe(self):
        return {"site": self.site, "bag": np.array([self.logs, self.ore])}


def won(observation, info):
    return info["previous"]["reward"] > 0


courier = Task(
    env=lambda: gym.wrappers.TimeLimit(Courier(), 100),
    facts=lambda env: {"loaded": env.loaded},
    goals=[Goal("parcel", reached="loaded")],
    success=won,
)
workshop = Task(
    env=lambda: gym.wrappers.TimeLimit(Workshop(), 100),
    facts=lambda env: {"logs": env.logs, "ore": env.ore},
    goals=[
        Goal("one more log", reached=lambda _, info: info["logs"] > info["previous"]["logs"]),
        Goal("ore", reached="ore"),
    ],
    success=won,
)
mountain_car = Task(
    env="MountainCar-v0",
    goals=[
        Goal("left slope", reached=lambda seen, _: seen[0] < -0.8),
        Goal("right slope", reached=lambda seen, _: seen[0] > -0.2),
    ],
    success=lambda seen, _: seen[0] >= 0.5,
)
