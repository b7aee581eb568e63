import gymnasium as gym
import numpy as np
import pytest
from probes import Line

from subgoal import Task, UsageError
from subgoal.tasks.inference import infer_spec


class Drifting(gym.ObservationWrapper):
    """A normaliser of the user's own."""

    def __init__(self, env):
        super().__init__(env)
        self.mean, self.count = np.zeros(4), 0

    def observation(self, observation):
        self.count += 1
        self.mean = self.mean + (observation - self.mean) / self.count
        return np.float32(observation - self.mean)


class Noisy(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.rng = np.random.default_rng(0)

    def observation(self, observation):
        self.noise = self.rng.normal(size=4)
        return np.float32(observation + self.noise)


def frozen(env):
    env = gym.wrappers.NormalizeObservation(env)
    env.update_running_mean = False
    return env


def wrapped(wrapper):
    return Task(lambda: wrapper(gym.make("CartPole-v1")))


@pytest.mark.parametrize(
    "wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward, Drifting]
)
def test_running_statistics_are_refused_with_the_mend(wrapper):
    with pytest.raises(UsageError, match=f"{wrapper.__name__} keeps running.*Remove it"):
        infer_spec(wrapped(wrapper))


@pytest.mark.parametrize("wrapper", [Noisy, frozen, gym.wrappers.RecordEpisodeStatistics])
def test_other_wrappers_pass(wrapper):
    assert infer_spec(wrapped(wrapper)).spec.max_steps == 500


def limited(*limits):
    return gym.wrappers.TimeLimit(limited(*limits[1:]), limits[0]) if limits else Line()


@pytest.mark.parametrize(
    ("env", "steps"),
    [
        (lambda: limited(20_000), 20_000),
        (lambda: limited(50_000, 30_000), 30_000),
        (type("Own", (Line,), {"max_steps": 12_000}), 12_000),
        (Line, None),
    ],
)
def test_the_declared_time_limit_is_found(env, steps):
    assert infer_spec(Task(env)).spec.max_steps == steps


def test_ataris_limit_of_108_000_frames_is_counted_in_steps_of_four():
    pytest.importorskip("ale_py")
    assert infer_spec(Task("ale_py:ALE/Pong-v5")).spec.max_steps == 27_000
