import itertools

import gymnasium as gym
import pytest
from command_line import command
from probes import Line, train

import subgoal
from subgoal import Goal, Task
from subgoal.cli.results import print_results


class Long(Line):
    def __init__(self, lasts, count=None):
        self.lasts, self.count = lasts, count or itertools.count()

    def step(self, action):
        next(self.count)
        self.moves += 1
        return 0, 0.1, self.moves == self.lasts, False, {}


def test_evaluation_costs_a_bounded_share_of_training_and_says_that_it_runs(capsys):
    count = itertools.count()
    (result,) = subgoal.train(Task(lambda: Long(300, count)), "ppo", steps=2000).summary.seeds
    assert next(count) < 4 * result.steps
    assert (result.length, result.interval) == (300, None)
    assert "Evaluating" in capsys.readouterr().err


def test_a_long_sum_of_rewards_is_right_to_six_figures():
    settings = {"run.evaluation_episodes": 1}
    run = train(Task(lambda: Long(10_000)), "ppo", settings, steps=1)
    assert run.summary.seeds[0].mean_return == pytest.approx(1000, abs=5e-4)


class Alternating(Line):
    """It looks the same everywhere, and pays for taking both actions."""

    def reset(self, **keywords):
        self.taken = []
        return super().reset(**keywords)

    def step(self, action):
        self.taken.append(action)
        won = len({*self.taken}) == 2
        return 0, float(won), won, len(self.taken) == 8, {}


def test_sampled_play_is_shown_too_where_it_earns_far_more():
    gym.register("Alternating-v0", Alternating)
    (result,) = train("Alternating-v0", "ppo", steps=2000, out="run").summary.seeds
    assert (result.mean_return, result.sampled_return > 0.8) == (0, True)
    assert "when it samples its choices, and 0 when" in command("eval", "run").out
    assert train(Task(Line), "ppo", steps=3000).summary.seeds[0].sampled_return is None


def test_the_diagnosis_tells_what_happened_under_another_name(capsys):
    goals = [
        Goal(f"cell {n}", lambda cell, _, n=n: cell == n, controller=lambda *_: 1) for n in (1, 2)
    ]
    (result,) = train(Task(Line, goals), steps=1).evaluate(3, order=["cell 2"])
    # Two scripted moves pass cell 1. An untrained `(task)` then walks back, and stays.
    assert [goal.unasked for goal in result.goals] == [1, 0, None]
    assert result.named_moves == pytest.approx(2 / result.length)
    print_results([result], max_steps=1)
    assert "met under another name: cell 1 100%." in capsys.readouterr().out
