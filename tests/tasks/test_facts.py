import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from probes import Line, line_task

from subgoal import Goal, Task, TaskError, UsageError, find_task
from subgoal.tasks.inference import infer_spec


def test_previous_holds_the_step_befores_facts_action_and_reward():
    env = line_task().make_env()
    assert env.reset()[1] == {"cell": 0, "previous": {"cell": 0, "action": None, "reward": 0}}
    infos = [env.step(1)[4] for _ in range(4)]
    assert infos[-1] == {"cell": 4, "previous": {"cell": 3, "action": 1, "reward": 1}}


def test_a_fact_is_kept_as_it_was_whatever_its_type():
    bag = []
    env = line_task(facts=lambda env: {"bag": bag, "held": bag[0] if bag else None}).make_env()
    env.reset()
    bag.append("key")
    info = env.step(1)[4]
    bag.clear()
    assert (info["previous"]["bag"], info["previous"]["held"]) == ([], None)
    assert (info["bag"], info["held"]) == (["key"], "key")


class Wrapped(Line):
    def step(self, action):
        seen, reward, ended, truncated, info = super().step(action)
        return seen, np.array([reward]), np.array([ended]), np.bool_(truncated), info


def test_rewards_and_flags_may_be_numpy_values():
    env = Task(Wrapped).make_env()
    env.reset()
    assert [type(value) for value in env.step(1)[1:4]] == [float, bool, bool]


class Talkative(Line):
    def step(self, action):
        return *super().step(action)[:4], {"late": True}


class OldStep(Line):
    def step(self, action):
        return 0, 0.0, False, {}


class OldReset(Line):
    def reset(self):
        return 0


class Texting(Line):
    action_space = gym.spaces.Text(3)


class Misshapen(Line):
    observation_space = gym.spaces.Box(0, 9, (3,))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Task(Talkative, [Goal("g", "late")]), "goal 'g' reads the key 'late', which is missing"),
        (Task(Talkative, facts=lambda _: {"late": 1}), "fact 'late' clashes"),
        (Task(Line, facts=lambda _: {"reward": 1}), "fact 'reward' clashes"),
        (Task(Line, facts=lambda env: env.nothing), "`facts` raised AttributeError"),
        (Task(Line, facts=lambda _: [1]), "Return a dict"),
        (Task(Line, [Goal("g", lambda seen, _: 1 / seen)]), "step 0.*goal 'g' raised ZeroDivision"),
        (Task(Line, [Goal("g", lambda *_: np.ones(2))]), "goal 'g' raised ValueError"),
        (Task(OldStep), "old Gym interface"),
        (Task(OldReset), "old Gym interface"),
        (Task(object), "not a gymnasium.Env"),
        (Task(Texting), "not supported. Wrap"),
        (Task(Misshapen), r"has shape \(\), but its space says \(3,\)"),
        (Task("Nowhere-v0"), "Cannot make the environment"),
    ],
)
def test_a_faulty_task_is_refused_at_once_by_name(task, message):
    with pytest.raises((TaskError, UsageError), match=message):
        infer_spec(task)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Task(Line()), "lambda: MyEnv"),
        (lambda: Task(Line, ["key"]), "must be a list such as"),
        (lambda: Task(Line, [Goal("a", "x"), Goal("a", "y")]), "2 goals are named 'a'"),
        (lambda: Goal("a", reached=True), "Give a key of info"),
        (lambda: Goal("a", "x", timeout=0), "1 or more"),
        (lambda: find_task("coridor"), "Did you mean 'corridor'"),
        (lambda: find_task("CartPole-v1", {"length": 3}), "only built-in tasks"),
        (lambda: find_task("nothing:Such-v0"), "Is it installed"),
    ],
)
def test_a_wrong_declaration_says_how_to_mend_it(declare, message):
    with pytest.raises(UsageError, match=message):
        declare()


class Collecting(Line):
    """It gives the same containers every time, and changes them in place."""

    def reset(self, **keywords):
        self.info = {"bag": [], "nested": {"seen": np.zeros(1)}, "hero": SimpleNamespace(level=0)}
        return super().reset(**keywords)[0], self.info

    def step(self, action):
        self.info["bag"].append("key")
        self.info["nested"]["seen"] += 1
        self.info["hero"].level += 1
        return *super().step(action)[:4], self.info


def test_what_the_environment_changes_in_place_in_its_info_is_kept_as_it_was():
    env = Task(Collecting).make_env()
    env.reset()
    for count in range(3):
        before = env.step(1)[4]["previous"]
        assert len(before["bag"]) == before["nested"]["seen"] == before["hero"].level == count


def test_one_object_cannot_be_two_environments_until_it_is_closed():
    only = Line()
    task = Task(lambda: gym.wrappers.TimeLimit(only, 5))
    with task.make_env(), pytest.raises(UsageError, match="same environment object twice"):
        task.make_env()
    assert task.make_env().unwrapped is only


def line_with(**members):
    return Task(type("Changed", (Line,), members))


def stepping(*result):
    return line_with(step=lambda *_: result)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (stepping(0, np.ones(2), False, False, {}), r"step 1 .*reward has shape \(2,\)"),
        (stepping(0, None, False, False, {}), "step 1 .*reward is None"),
        (stepping(0, 0, [True, False], False, {}), "step 1 .*`terminated` has shape"),
        (stepping(None, 0, False, False, {}), "step 1 .*observation is None"),
        (
            stepping(7, 0, False, False, {}),
            "holds 7, but its space allows only whole numbers from 0",
        ),
        (stepping(0, 0, False, False, None), "None as its info"),
        (line_with(step=lambda *_: sys.exit(0)), "step 1 .*raised SystemExit: 0"),
        (line_with(close=lambda _: 1 / 0), "close raised ZeroDivisionError"),
        (line_with(observe=lambda env: len(env.cell)), r"reset raised TypeError.*test_facts\.py"),
        (
            line_with(
                observation_space=gym.spaces.Dict(cell=Line.observation_space),
                observe=lambda env: {"cell": env.cell, "cue": 1},
            ),
            r"observation\['cue'\] is not in its space",
        ),
        (Task(Talkative, success="lates"), "reads the key 'lates', and info has 'late'"),
        (Task(lambda: gym.make_vec("CartPole-v1", 2)), "vector environment"),
        (Task(type("Zoo", (), {"possible_agents": []})), "several agents"),
        (Task(type("Gymnax", (), {"step_env": None})), "Write a subgoal.JaxEnv"),
    ],
)
def test_an_unusable_result_is_named_with_its_step_and_cause(task, message):
    with pytest.raises((TaskError, UsageError), match=message):
        infer_spec(task)


def test_too_large_an_observation_is_refused_before_any_is_made():
    space = gym.spaces.Box(0, 255, (1200, 1200, 3), np.uint8)
    with pytest.raises(UsageError, match="4,320,000 features"):
        infer_spec(line_with(observation_space=space, reset=None))
