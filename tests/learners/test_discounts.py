"""What `goals.pay=discounts` pays for scripted episodes, against numbers worked by hand."""

import numpy as np
import pytest
from agents import scripted
from agents.scripted import EARLY, learned, step
from probes import Line, build

from subgoal import Averages, Goal, Task, UsageError

A, B, OWN = range(3)
CONTROLLER, META = range(2)
TASK = Task(Line, [Goal(name, lambda *_: False) for name in "ab"])
AGENT = build(TASK, "rh-q", {"controller.gamma": 0.9, "meta.gamma": 0.5})[0]


def paid(steps, order, height, largest=1.0, usual=0.0, cuts=0.0):
    seen = Averages(np.float32([largest]), np.float32([usual]), cuts, 99.0)
    decisions, _ = scripted.play(AGENT, steps, [order])
    return learned(AGENT, decisions, height, EARLY._replace(averages=seen))[:2]


def test_passing_another_goal_discounts_a_named_goal_and_not_the_task():
    steps = [step(), step(reached=[B]), *[step()] * 18, step(reached=[A])]
    reward, discount = paid(steps, [A, A], CONTROLLER)
    assert discount[0].tolist() == pytest.approx([0.9 * np.exp(-0.5), 0, 0.9])
    assert discount[1].tolist() == pytest.approx([0.9] * 3)
    assert reward[-1].tolist() == [1, 0, 0]


def test_a_goal_that_comes_on_every_other_move_is_a_small_mishap():
    _, discount = paid([step(), step(reached=[B])] * 5 + [step()], [A, A], CONTROLLER)
    assert discount[:2, A].tolist() == pytest.approx([0.9 * np.exp(-0.1), 0.9])


@pytest.mark.parametrize("size", [1e-20, 1, 1e25])
def test_a_task_that_only_costs_pays_at_its_end_whatever_its_size(size):
    steps = [step(), step(reward=-size), step(reward=-size, terminated=True)]
    reward, discount = paid(steps, [OWN, OWN], CONTROLLER, largest=size, usual=-size)
    # Ending saves 9 of the 10 that going on for ever would cost.
    assert reward[:, OWN].tolist() == pytest.approx([0, 0.9], abs=1e-6)
    assert discount[0].tolist() == pytest.approx([0.9] * 3)


def test_an_unusual_cost_discounts_a_goal_and_never_makes_it_worth_less_than_failing():
    steps = [step(), step(reward=-8), *[step()] * 38, step(reached=[A])]
    reward, discount = paid(steps, [A, A], CONTROLLER, largest=8)
    assert discount[0, A] == pytest.approx(0.9 * np.exp(-1))
    assert reward[0].tolist() == [0, 0, -1]


@pytest.mark.parametrize(
    ("chosen", "on_the_way", "at_the_end", "share"),
    [
        (A, [], [A], 1),
        (A, [], [A, B], 1),
        (A, [B], [A], np.exp(-0.5)),
        (OWN, [], [], 0.9),
        (OWN, [], [A], 0.9 * np.exp(-0.5)),
    ],
)
def test_an_option_keeps_its_reward_if_it_did_what_its_name_says(
    chosen, on_the_way, at_the_end, share
):
    steps = [step(), step(reached=on_the_way), step(reward=4, reached=at_the_end, terminated=True)]
    reward, _ = paid(steps, [chosen, chosen], META, largest=4)
    assert reward.item() == pytest.approx(0.5 * share)


@pytest.mark.parametrize("cuts", [0, 2])
def test_time_counts_for_more_while_episodes_run_out_of_it(cuts):
    _, discount = paid([step(), step(), step(reached=[A])], [A, B], META, cuts=cuts)
    assert discount.item() == pytest.approx(0.9 * 0.5**2 * np.exp(-4 * 2 * cuts / 100))


def test_the_usual_reward_is_the_median_over_environments_that_moved():
    before = Averages(np.zeros(1), np.zeros(1), 0.0, 0.0)
    rewards, moves = np.float32([[-1], [-1], [-100], [0], [0]]), np.array([1, 1, 1, 0, 0])
    over, cut = np.array([0, 1, 1, 0, 0], bool), np.array([1, 1, 0, 1, 1], bool)
    after = before.after(1, moves, over, cut, rewards)
    assert [each.item() for each in after[:4]] == [100, -1, 1, 3]
    assert after.after(2, 0 * moves, over, cut, 0 * rewards).usual == -1


@pytest.mark.parametrize(
    ("agent", "key"), [("rh-q", "controller.costs"), ("rh-ppo", "goals.hurry")]
)
def test_a_setting_of_the_other_way_to_pay_is_refused(agent, key):
    with pytest.raises(UsageError, match=f"{key} has no effect.*goals.pay is"):
        build(TASK, agent, {key: 1.0})


def test_the_largest_return_is_kept_only_where_it_is_wanted():
    usual, returns = Averages(np.zeros(2), np.zeros(2), 0.0, 0.0), np.float32([[3, 1], [-7, 0]])
    assert usual.with_returns(returns).largest_return is None
    kept = usual._replace(largest_return=np.float32([5, 2])).with_returns(returns)
    assert kept.largest_return.tolist() == [7, 2]
