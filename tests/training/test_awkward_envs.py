"""Environments that are in order, though they ask something unusual of the process."""

import ctypes
import gc
import itertools
import sqlite3
import time
import weakref

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import Line, Treadmill, line_task, slow, train

import subgoal
from subgoal import Goal, Task, TaskError


def test_an_environment_that_is_tied_to_its_thread_trains_with_several_seeds():
    class Recorded(Line):
        def __init__(self):
            self.database = sqlite3.connect(":memory:")

        def observe(self):
            return self.database.execute("select ?", [self.cell]).fetchone()[0]

        def close(self):
            self.database.close()

    tied, plain = (train(line_task(env), seeds=3, steps=600) for env in (Recorded, Line))
    assert tied.summary.seeds == plain.summary.seeds


def test_one_instance_at_a_time_needs_only_one_setting():
    class Robot(Line):
        connected = False

        def __init__(self):
            if Robot.connected:
                raise OSError("the port is busy")
            Robot.connected = True

        def close(self):
            Robot.connected = False

    with pytest.raises(TaskError, match=r"port is busy.*training\.envs=1"):
        train(Task(Robot), "ppo", steps=100)
    settings = {"training.envs": 1, "run.evaluations": 2}
    run = train(Task(Robot), "ppo", settings, seeds=2, steps=300)
    assert [result.evaluated for result in run.summary.seeds + run.evaluate(16)] == [16] * 4
    assert not Robot.connected


def test_a_slow_task_that_holds_a_c_library_trains_in_the_process():
    library = ctypes.CDLL(None)
    task = line_task(facts=lambda env: time.sleep(0.0005) or {"cell": library.abs(env.cell)})
    assert train(task, steps=100).summary.seeds[0].steps >= 100


def test_frames_in_reference_cycles_are_collected_as_training_goes():
    alive, most = weakref.WeakSet(), []

    class Frame:
        def __init__(self):
            self.itself = self
            alive.add(self)

    task = line_task(facts=lambda env: most.append(len(alive)) or {"cell": Frame() and env.cell})
    train(task, steps=12_000)
    assert gc.isenabled()
    assert max(most) < 3000


def test_a_success_key_that_is_set_only_on_success():
    class Modest(Line):
        def step(self, action):
            *result, info = super().step(action)
            return *result, {"is_success": True} if result[2] else info

    metrics = train(line_task(Modest, success="is_success"), steps=1000).metrics()
    assert set(metrics["success"]) == {0, 1}
    assert np.array_equal(metrics["success"], metrics["return"])


def test_a_named_reward_that_comes_late_is_named():
    count = itertools.count()

    class Late(Line):
        def step(self, action):
            return *super().step(action)[:4], {"rewards": {"gold": 1}} if next(count) > 400 else {}

    with pytest.raises(TaskError, match="has 'gold', which the first random steps did not show"):
        train(line_task(Late), steps=1000)


@pytest.mark.parametrize(
    ("wrong", "cause"), [(None, "is None"), ([1, 2], r"has shape \(2,\)"), (9, "holds 9")]
)
def test_a_wrong_observation_in_mid_run_names_the_environment_and_the_step(wrong, cause):
    made = itertools.count(-1)

    class Faulty(Line):
        def __init__(self):
            self.number = next(made)

        def observe(self):
            return wrong if (self.number, self.moves) == (5, 3) else self.cell

    where = "That was environment 5 of .*, on step 3 of its episode"
    with pytest.raises(TaskError, match=f"At step 48 of seed 0: The observation {cause}.*{where}"):
        train(line_task(Faulty), steps=1000)


def test_a_number_as_a_goals_reward_is_paid_on_every_move():
    goals = [Goal("never", lambda *_: False, reward=-0.1)]
    metrics = train(line_task(goals=goals), steps=600).metrics()
    alone = metrics["chosen/(task)"] == 0
    assert alone.any()
    assert metrics["intrinsic"][alone] == pytest.approx(-0.1 * metrics["length"][alone])


class Keyed(Treadmill):
    def reset(self, key):
        return {"key": key, "heat": jnp.bfloat16(0), "count": 0}

    def step(self, state, action, key):
        own, drawn = jax.random.split(state["key"])
        after = {"key": own, "heat": state["heat"] + 1, "count": state["count"] + 0.5}
        return subgoal.Outcome(after, jax.random.uniform(drawn), False)

    def observe(self, state):
        return jnp.full(6, state["heat"] / 8)


@pytest.mark.slow
def test_a_state_with_a_key_and_bfloat16_trains_and_resumes_exactly():
    train(Task(Keyed()), "ppo", steps=600, out="run")
    resumed, whole = (train(Task(Keyed()), "ppo", steps=2000, out=out) for out in ("run", "whole"))
    assert np.array_equal(resumed.metrics()["return"], whole.metrics()["return"])
    assert whole.metrics()["return"].mean() == pytest.approx(2.5, abs=0.15)


class Target(gym.Env):
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, space, miss):
        self.action_space, self.miss = space, miss

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return 0, -float(self.miss(action)), True, False, {}


LARGEST = np.finfo(np.float32).max
NESTED = gym.spaces.Dict(
    gear=gym.spaces.Box(-2, 2, (), np.int8),
    rest=gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(0, 10, (1,))]),
)


@pytest.mark.parametrize(
    ("space", "miss"),
    [
        slow(gym.spaces.Box(-100, 100, (1,)), lambda a: abs(a[0] / -20 - 1)),
        slow(gym.spaces.Box(-np.inf, np.inf, (1,)), lambda a: abs(a[0] / 50 - 1)),
        slow(gym.spaces.Box(-LARGEST, LARGEST, (1,)), lambda a: abs(a[0] / -20 - 1)),
        slow(
            NESTED,
            lambda a: abs(a["gear"] + 1) + (a["rest"][0] != 2) + abs(a["rest"][1][0] - 7) / 9,
        ),
    ],
    ids=["bounded", "infinite", "largest float", "nested"],
)
def test_the_best_action_is_reached(space, miss):
    run = train(Task(lambda: Target(space, miss)), steps=20_000)
    assert run.summary.seeds[0].mean_return > -0.03
