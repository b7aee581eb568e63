"""A task with episodes of 200 steps, whose reset is free or does the work of 20 steps."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

import subgoal

_WIDTH = 512
_MIXING = np.random.default_rng(0).normal(0, 1.5 / _WIDTH**0.5, (_WIDTH, _WIDTH)).astype("float32")


class Churn(subgoal.JaxEnv):
    observation_space = gym.spaces.Box(-1, 1, (8,), np.float32)
    action_space = gym.spaces.Discrete(2)
    max_steps = 1_000

    def __init__(self, steps_in_a_reset):
        self.steps_in_a_reset = steps_in_a_reset

    def reset(self, key):
        state = jax.random.uniform(key, (_WIDTH,))
        return jax.lax.fori_loop(0, self.steps_in_a_reset, lambda _, x: _churned(x), state)

    def step(self, state, action, key):
        # Episodes end by chance, so that the environments do not all reset together.
        ends = jax.random.uniform(key) < 1 / 200
        return subgoal.Outcome(_churned(state), action * state[0], ends)

    def observe(self, state):
        return state[:8]


def _churned(state):
    return jnp.tanh(state @ _MIXING)


free, costly = subgoal.Task(Churn(0)), subgoal.Task(Churn(20))
