"""A batch of environments behind Stable-Baselines3's interface, with our agent's aids."""

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv


class Shaped(VecEnv):
    """Shows the last action and the goal tests, and pays a bonus when a goal is first met."""

    def __init__(self, batch, settings):
        self.batch, self.settings, count = batch, settings, len(batch.reached)
        self.met = np.zeros_like(batch.reached)
        self.last = np.zeros((count, batch.actions), np.float32)
        self.num_envs, self.one_hot = count, np.eye(batch.actions, dtype=np.float32)
        seen = self.reset()[0]
        space = gym.spaces.Box(0, 255 if seen.dtype == np.uint8 else 1, seen.shape, seen.dtype)
        super().__init__(count, space, gym.spaces.Discrete(batch.actions))

    def observe(self):
        seen = self.batch.observe()
        return np.hstack([seen, self.last, self.batch.reached]) if self.settings.context else seen

    def restart(self, which):
        self.batch.reset(which)
        self.met[which] = self.last[which] = 0
        return self.observe()

    def reset(self):
        return self.restart(np.arange(self.num_envs))

    def move(self, actions):
        self.last = self.one_hot[actions]
        return self.batch.step(actions)

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        rewards, terminated, truncated = self.move(self.actions)
        settings, reached = self.settings, self.batch.reached
        rewards = np.where(rewards < 0, settings.cost_weight, 1) * rewards * settings.reward_scale
        rewards += settings.bonus * np.sum(reached & ~self.met, axis=1)
        self.met |= reached
        seen, over, infos = self.observe(), terminated | truncated, [{}] * self.num_envs
        if settings.bootstrap:
            for index in np.flatnonzero(truncated & ~terminated):
                infos[index] = {"TimeLimit.truncated": True, "terminal_observation": seen[index]}
        if over.any():
            seen = self.restart(np.flatnonzero(over))
        return seen, rewards.astype(np.float32), over, infos

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    def close(self, *_):
        """The interface asks for these four, and training uses none."""

    set_attr = env_method = env_is_wrapped = close
