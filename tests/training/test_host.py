"""Users' environments, through the host driver."""

import itertools
import os
import threading

import gymnasium as gym
import numpy as np
import psutil
import pytest
from probes import Line, line_task, slow, stored_state, train, transitions_in

import subgoal
from subgoal import Goal, Task, TaskError, UsageError


class InPlace(Line):
    observation_space = gym.spaces.Box(0, 1, (5,), np.float32)

    def __init__(self):
        self.array = np.zeros(5, np.float32)

    def observe(self):
        self.array[:] = np.arange(5) == self.cell
        return self.array


def test_an_array_changed_in_place_is_stored_as_it_was():
    run = train(Task(InPlace), "ppo", steps=500)
    rows = transitions_in(stored_state(run).experience.buffers[0])
    cells, moves = rows.frames[0][:30, :, 0].argmax(axis=-1), 2 * rows.choice[:29] - 1
    stepped = ~rows.last[:29]
    assert np.array_equal(cells[1:][stepped], np.maximum(cells[:-1] + moves, 0)[stepped])
    assert run.rollout(sample=True)[0].observation.argmax() == 0


class Dials(gym.Env):
    """Pays hundreds for setting its dials as a badly scaled, nested observation says."""

    observation_space = gym.spaces.Dict(
        hint=gym.spaces.Tuple([gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)]),
        note=gym.spaces.Text(5),
    )

    def __init__(self, action_space, answers):
        self.action_space, self.answers = action_space, answers

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        self.seen = {"hint": (np.array([5000.0 + self.side]),), "note": "hello"}
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        miss = np.abs(action - np.array(self.answers[self.side])).sum()
        return self.seen, 900 - 100 * miss, True, False, {}


@pytest.mark.parametrize(
    ("space", "answers"),
    [
        slow(gym.spaces.Discrete(3, start=7), [7, 9]),
        (gym.spaces.MultiDiscrete([2, 3], start=[1, -1]), [[1, 1], [2, -1]]),
        slow(gym.spaces.Box(10, 14, (2, 1)), [[[11], [13]], [[13], [12]]]),
    ],
)
def test_the_default_agent_copes_with_any_actions_and_bad_scales(space, answers):
    run = train(Task(lambda: Dials(space, answers)), steps=8000)
    assert run.summary.seeds[0].mean_return > 860
    observation, info = run.task.make_env().reset()
    assert space.contains(run.policy().act(observation, info))


class Corner(gym.Env):
    """Which of two actions pays shows only in the far corner of a channels-first image."""

    observation_space = gym.spaces.Box(0, 255, (3, 18, 18), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.image = self.np_random.integers(2), np.zeros((3, 18, 18), np.uint8)
        self.image[self.side, -2:, -2:] = 255
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.side), True, False, {}


def test_the_default_agent_learns_from_any_part_of_an_image():
    assert train(Task(Corner), steps=2000).summary.seeds[0].mean_return == 1


class Endless(Line):
    def step(self, action):
        return 0, 1.0, False, False, {}


def test_evaluation_of_an_episode_that_never_ends_stops_at_the_cap_and_says_so():
    settings = {"training.max_steps": 50, "run.evaluation_episodes": 1000}
    (result,) = train(Task(Endless), "ppo", settings, episodes=1).summary.seeds
    assert (result.mean_return, result.capped, result.evaluated) == (50, 16, 16)


def failing(how):
    count = itertools.count()

    class Failing(InPlace):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            self.broken = next(count) > 3000
            if self.broken and how == "raise":
                raise OSError("the robot fell over")
            broken = {how: np.nan} if self.broken else {}
            return seen + broken.get("observation", 0), broken.get("reward", reward), *rest

    goal = Goal("middle", lambda _, info: 1 / (not (how == "goal" and info["broken"])) < 0)
    return Task(Failing, [goal], facts=lambda env: {"broken": getattr(env, "broken", False)})


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "The environment raised OSError: the robot fell over"),
        ("observation", "The observation holds NaN"),
        ("reward", "The reward is nan"),
        ("goal", "`reached` of goal 'middle' raised ZeroDivisionError"),
    ],
)
def test_a_fault_stops_training_naming_its_source_and_step_and_the_checkpoint_stays(how, message):
    settings = {"run.checkpoint_seconds": 0, "run.evaluations": 90, "run.workers": 0}
    with pytest.raises(TaskError, match=rf"(At step [\d,]+ of seed 0|In evaluation): {message}"):
        train(failing(how), "ppo", settings, steps=9000, out="run")
    assert len(subgoal.load("run").metrics()["return"]) > 0


def test_worker_processes_give_the_same_run_and_none_is_left():
    gym.register("OnlyHere-v0", entry_point=lambda: Line())
    before = psutil.Process().children()
    task = line_task(lambda: gym.make("OnlyHere-v0"))
    runs = [train(task, settings={"run.workers": n}, steps=1000) for n in (0, 2)]
    assert len({(run.path / "metrics.csv").read_bytes() for run in runs}) == 1
    assert psutil.Process().children() == before


def test_a_crashed_worker_is_a_clear_error():
    parent = os.getpid()
    task = line_task(facts=lambda env: {"cell": os.getpid() == parent or os._exit(1)})
    with pytest.raises(TaskError, match="crashed its worker process"):
        train(task, settings={"run.workers": 1}, steps=100)


def test_a_task_that_cannot_be_sent_to_a_worker_says_so():
    lock = threading.Lock()
    task = line_task(facts=lambda env: {"cell": lock.locked()})
    with pytest.raises(UsageError, match=r"run\.workers=0"):
        train(task, settings={"run.workers": 1}, steps=100)


@pytest.mark.slow
def test_scripted_and_learned_goals_mix():
    goals = [
        Goal("scripted", lambda seen, _: seen == 2, once=True, controller=lambda *_: 1),
        Goal("learned", lambda seen, _: seen == 4, available=lambda seen, _: seen >= 2),
    ]
    run = train(line_task(goals=goals), steps=3000)
    metrics = run.metrics()
    alone = (metrics["chosen/scripted"] == 1) & (metrics["chosen/learned"] == 1)
    assert set(metrics["moves/scripted"][alone & (metrics["chosen/(task)"] == 0)]) == {2}
    (result,) = run.evaluate(4, order=["scripted", "learned"])
    assert [(goal.reached, goal.moves) for goal in result.goals[:2]] == [(1, 2), (1, 2)]
