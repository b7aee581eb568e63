"""Montezuma's Revenge, against a recorded route and Gymnasium's own Atari environment."""

import copy
import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from command_line import command
from PIL import Image

import subgoal
from subgoal.tasks.builtin import montezuma

pytest.importorskip("ale_py")

ROUTE = json.loads(Path(__file__).with_name("montezuma_route.json").read_text())
NOOP, RIGHT, LEFT = 0, 3, 4
TASK = subgoal.find_task("montezuma")


def play(actions, task=TASK, seed=0):
    env = task.make_env()
    env.reset(seed=seed)
    return [env.step(action) for action in actions]


def holding(role, step):
    return {goal.name for goal in TASK.goals if getattr(goal, role)(step[0], step[-1])}


def test_the_route_fires_its_goals_and_rewards_at_the_recorded_steps():
    steps = play(ROUTE["actions"])
    held = [set(), *(holding("reached", step) for step in steps)]
    entered = [[n, name] for n in range(1, len(held)) for name in held[n] - held[n - 1]]
    assert entered == ROUTE["boxes_entered"]
    assert {str(n): step[1] for n, step in enumerate(steps, 1) if step[1]} == ROUTE["rewards"]
    assert [step[2] for step in steps] == [False] * 164 + [True]
    totals = {name: sum(s[-1]["rewards"][name] for s in steps) for name in steps[0][-1]["rewards"]}
    assert totals == {"classical": 400, "extrinsic": 2, "key": 1}
    assert steps[-1][-1][TASK.success]


def test_dying_inside_a_box_fires_no_goal_and_fails_the_option_once():
    # It steps off the ledge, and the conveyor below is too far down.
    steps = play([RIGHT] * 3 + [LEFT] + [NOOP] * 25)
    (died,) = [step for step in steps if holding("failed", step)]
    for x in range(72, 83):
        inside = died[-1] | {"x": x}
        assert holding("reached", (None, inside)) == set()
        assert holding("reached", (None, inside | {"dying": False})) == {"middle ladder"}
    assert (died[-1]["lives"], TASK.place(None, died[-1])) == (4, None)


def test_the_window_is_the_real_screen_around_the_player():
    real = gym.make("ale_py:ALE/MontezumaRevenge-v5", repeat_action_probability=0)
    real.reset(seed=0)
    for action, (seen, *_) in zip(ROUTE["actions"], play(ROUTE["actions"]), strict=True):
        screen = np.pad(real.step(action)[0], [(35, 35), (35, 35), (0, 0)])
        x, y = map(int, real.unwrapped.ale.getRAM()[42:44])
        window = Image.fromarray(screen[318 - y : 388 - y, x + 4 : x + 74])
        assert np.array_equal(seen, window.resize((44, 44), Image.Resampling.BOX))


def test_environments_that_share_the_emulator_do_not_disturb_each_other():
    env, other = TASK.make_env(), TASK.make_env()
    env.reset(seed=0), other.reset(seed=5)
    score = 0
    for action in ROUTE["actions"]:
        other.step(LEFT)
        env = copy.deepcopy(env)
        score += env.step(action)[1]
    assert score == 400


def test_no_op_starts_and_sticky_actions_spoil_a_route_learned_by_heart():
    sticky = subgoal.find_task("montezuma", {"sticky": 0.25})
    for steps in play(ROUTE["actions"], seed=12), play(ROUTE["actions"], sticky):
        assert sum(step[1] for step in steps) < 400


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    montezuma._emulator.cache_clear()
    result = command("train", "montezuma")
    assert (result.status, 'pip install ".[atari]"' in result.err) == (2, True)
