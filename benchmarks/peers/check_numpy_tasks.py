"""Plays random episodes in our tasks and in their NumPy copies, and fails where they differ."""

import numpy as np

import subgoal
from peers import numpy_tasks
from peers.numpy_tasks import EMPTY_MAP, OBSTACLE

EPISODES = 100
ONLY = np.array([0])


def copy_map(copy, whole_view):
    """The two draw their random cells differently, so the copy takes ours."""
    layers = np.pad(whole_view, ((1, 1), (1, 1), (0, 0))).reshape(len(EMPTY_MAP), -1)
    things = layers[:, OBSTACLE:-1]
    copy.maps[0] = np.where(things.any(axis=1), OBSTACLE + things.argmax(axis=1), EMPTY_MAP)
    copy.agent[0] = layers[:, -1].argmax()


def check_gridworld(rng):
    faces = ({"view": 0}, {}, {"observation": "pixels"})
    envs = [subgoal.find_task("gridworld", face).make_env() for face in faces]
    copy = numpy_tasks.PixelGridworld(1, seed=0)
    for seed in range(EPISODES):
        copy.reset(ONLY)
        (whole, _), *_ = [env.reset(seed=seed) for env in envs]
        copy_map(copy, whole)
        over = False
        while not over:
            action = rng.integers(copy.actions)
            (whole, *_), (window, *outcome, info), (pixels, *_) = (env.step(action) for env in envs)
            np.testing.assert_allclose(np.ravel(copy.step(np.array([action]))), outcome, 1e-6)
            assert copy.success[0] == info["success"]
            assert np.sum(copy.maps == OBSTACLE) == whole[..., OBSTACLE].sum()
            if outcome[0] < 0:
                copy_map(copy, whole)
            assert np.array_equal(numpy_tasks.Gridworld.observe(copy)[0], window.ravel())
            assert np.array_equal(copy.observe()[0], pixels.transpose(2, 0, 1))
            over = any(outcome[1:])


def check_goals_as_actions(name, copy, rng):
    task = subgoal.find_task(name)
    env = task.make_env()
    assert (copy.actions, copy.limit) == (len(task.goals), task.choice_limit)
    # Leaving seldom makes for episodes long enough to earn the reward.
    chances = np.where(np.arange(copy.actions) == copy.exit, 0.2, 1)
    for _ in range(EPISODES):
        copy.reset(ONLY)
        observation, info = env.reset()
        for choices in range(1, task.choice_limit + 1):
            action = rng.choice(copy.actions, p=chances / chances.sum())
            goal, reward, ended = task.goals[action], 0, False
            while not goal.reached(observation, info):
                observation, reward, ended, _, info = env.step(goal.controller(observation, info))
            over = ended or choices == task.choice_limit
            np.testing.assert_allclose(np.ravel(copy.step(np.array([action]))), [reward, over, 0])
            if over:
                break


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    check_gridworld(rng)
    check_goals_as_actions("corridor", numpy_tasks.Corridor(1, seed=0), rng)
    check_goals_as_actions("landmark-grid", numpy_tasks.LandmarkGrid(1, seed=0), rng)
