"""A task from `examples` as a batch like those of `numpy_tasks.py`, with the same goal tests."""

import runpy

import numpy as np

# MiniGrid's kinds of object, colours and states.
CODES = (11, 6, 3)
FIRST_OF_CODE = np.arange(7 * 7)[:, None] * sum(CODES) + np.cumsum((0, *CODES[:-1]))


def one_hot(indices, width):
    features = np.zeros((len(indices), width), np.float32)
    np.put_along_axis(features, indices, 1, axis=1)
    return features


def encode_minigrid(observations):
    codes = np.array([seen["image"] for seen in observations]).reshape(len(observations), -1)
    directions = np.array([[seen["direction"]] for seen in observations])
    width = len(FIRST_OF_CODE) * sum(CODES)
    return one_hot(np.hstack([codes + FIRST_OF_CODE.ravel(), width + directions]), width + 4)


def encode_taxi(observations):
    return one_hot(np.array(observations)[:, None], 500)


def holds(test, observation, info):
    return info[test] if isinstance(test, str) else test(observation, info)


class Example:
    def __init__(self, reference, encode, count, seed):
        file, name = reference.rsplit(":", 1)
        self.task, self.encode = runpy.run_path(file)[name], encode
        self.envs = [self.task.make_env() for _ in range(count)]
        seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
        self.seen = [env.reset(seed=own)[0] for env, own in zip(self.envs, seeds, strict=True)]
        self.actions = int(self.envs[0].action_space.n)
        self.reached = np.zeros((count, len(self.task.goals)), bool)

    def reset(self, which):
        for index in which:
            self._note(index, *self.envs[index].reset())

    def step(self, actions):
        """An environment whose action is negative waits."""
        outcomes = np.zeros((len(actions), 3))
        for index, action in enumerate(actions.tolist()):
            if action >= 0:
                observation, *outcomes[index], info = self.envs[index].step(action)
                self._note(index, observation, info)
        return outcomes[:, 0], outcomes[:, 1] > 0, outcomes[:, 2] > 0

    def _note(self, index, observation, info):
        self.seen[index] = observation
        self.reached[index] = [holds(goal.reached, observation, info) for goal in self.task.goals]

    def observe(self):
        return self.encode(self.seen)
