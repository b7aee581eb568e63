"""sb3-contrib's RecurrentPPO on the corridor with goals as actions, until each seed is optimal.

All seeds run in one process, so PyTorch is imported once. The settings are tuned for this task.
"""

import json
import sys

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env

ENVS, PERIOD, MOST_ROLLOUTS = 16, 32, 100


class Corridor(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (7,), np.float32)
    action_space = gym.spaces.Discrete(7)
    CELLS = np.eye(7, dtype=np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.visits, self.choices = 3, 0, 0
        return self.CELLS[3], {}

    def step(self, goal):
        self.visits += goal == 6 != self.cell
        self.cell, self.choices = int(goal), self.choices + 1
        reward = (self.cell == 0) * (1.0 if self.visits >= 2 else 0.01)
        return self.CELLS[self.cell], reward, self.cell == 0 or self.choices == 20, False, {}


def greedy_return(model):
    env, state, over = Corridor(), None, False
    observation, _ = env.reset()
    while not over:
        goal, state = model.predict(observation, state, deterministic=True)
        observation, reward, over, *_ = env.step(goal)
    return reward


def solve(seed):
    model = RecurrentPPO(
        "MlpLstmPolicy",
        make_vec_env(Corridor, ENVS, seed=seed),
        n_steps=PERIOD,
        batch_size=256,
        n_epochs=4,
        gamma=0.95,
        learning_rate=0.005,
        policy_kwargs={"lstm_hidden_size": 64},
        seed=seed,
    )
    for _ in range(MOST_ROLLOUTS):
        model.learn(ENVS * PERIOD, reset_num_timesteps=False)
        if greedy_return(model) == 1:
            break
    return {"seed": seed, "return": greedy_return(model)}


if __name__ == "__main__":
    torch.set_num_threads(1)  # The fastest setting for a network this small.
    print(json.dumps({"seeds": [solve(int(seed)) for seed in sys.argv[1:]]}))
