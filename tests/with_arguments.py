"""Two small tasks whose goals take arguments: one on each driver."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

import subgoal

COLOURS, SHAPES = ("red", "green", "blue"), ("ring", "cube", "cone")
DIALS = spaces.MultiDiscrete([3, 3], start=[0, 10])
FIELD = spaces.Box(np.float32([0, 100]), np.float32([10, 110]))


class Dials(gym.Env):
    """Each action turns one of two dials on by a notch. A sentence says where they should stand.

    There is just time to get there the short way.
    """

    observation_space = spaces.Dict(dials=DIALS, order=spaces.Text(40))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dials, turns = self.np_random.integers(3, size=2), self.np_random.integers(1, 9)
        self.wanted, self.moves = (self.dials + divmod(turns, 3)) % 3, 0
        return self.observe(), {}

    def step(self, action):
        self.dials[action], self.moves = (self.dials[action] + 1) % 3, self.moves + 1
        done = np.array_equal(self.dials, self.wanted)
        return self.observe(), float(done), done, self.moves >= 4, {"done": done}

    def observe(self):
        order = f"Show a {COLOURS[self.wanted[0]]} {SHAPES[self.wanted[1]]}."
        return {"dials": self.dials + DIALS.start, "order": order}

    def render(self):
        return np.full((8, 8, 3), 100 * self.dials[0], np.uint8)


def dials(env=Dials, achieved=lambda seen, info: seen["dials"], **changes):
    goal = subgoal.Goal("set", space=DIALS, achieved=achieved)
    return subgoal.Task(env, [goal], success="done", **changes)


task = dials()


class Field(subgoal.JaxEnv):
    """A point is paid while it is within 1 of a target. It sees itself, and then the target."""

    observation_space = spaces.Box(np.tile(FIELD.low, 2), np.tile(FIELD.high, 2))
    action_space, max_steps = spaces.Box(-1, 1, (2,)), 30

    def reset(self, key):
        return jax.random.uniform(key, (2, 2), minval=FIELD.low, maxval=FIELD.high)

    def step(self, state, action, key):
        state = state.at[0].set(jnp.clip(state[0] + action, FIELD.low, FIELD.high))
        return subgoal.Outcome(state, 1.0 * self.facts(state)["there"], False)

    def observe(self, state):
        return state.ravel()

    def facts(self, state):
        return {"at": state[0], "there": jnp.linalg.norm(state[0] - state[1]) <= 1}


def field(nested=False):
    goals = [
        subgoal.Goal("go", space=FIELD, achieved="at", within=1, timeout=5 if nested else None)
    ]
    if nested:
        goals.append(subgoal.Goal("travel", space=FIELD, achieved="at", within=1, over=["go"]))
    return subgoal.Task(Field(), goals, success="there")
