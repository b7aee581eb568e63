import gymnasium as gym
import pytest
from analysis.brute_force import TableEnv

import subgoal
from subgoal import Goal


def treadmill():
    """Action 1 pays 1 and advances with chance 1/2, through three cells; action 0 does nothing."""
    table = [
        [[(1, cell, 0, False)], [(0.5, min(cell + 1, 2), 1, False), (0.5, cell, 1, False)]]
        for cell in range(3)
    ]
    return TableEnv(table, [1, 0, 0])


def at(cell):
    return lambda observation, info: observation == cell


def forward(observation, info):
    return 1


def optimum(*goals, limit=1):
    facts = lambda env: {"cell": env.s}  # noqa: E731
    return subgoal.solve(subgoal.Task(treadmill, goals, facts=facts, choice_limit=limit)).optimal


def test_an_option_earns_the_rewards_of_all_its_moves():
    assert optimum(Goal("end", at(2), controller=forward)) == pytest.approx(4)


def test_choosing_a_goal_that_holds_spends_a_choice_without_moving():
    assert optimum(Goal("end", at(2), controller=forward), limit=5) == pytest.approx(4)


def test_an_option_stops_at_its_timeout():
    # Two moves are certain, and a third unless both advanced.
    assert optimum(Goal("end", at(2), controller=forward, timeout=3)) == pytest.approx(2.75)


def test_an_option_stops_when_it_fails_but_moves_at_least_once():
    goal = Goal("end", at(2), failed=at(1), controller=forward)
    assert [optimum(goal, limit=limit) for limit in (1, 2)] == pytest.approx([2, 3])


def test_a_goal_can_be_an_event():
    def advanced(observation, info):
        return info["cell"] > info["previous"]["cell"]

    assert optimum(Goal("advance", advanced, controller=forward)) == pytest.approx(2)


def test_only_goals_on_offer_are_chosen():
    near = Goal("near", lambda observation, info: observation > 0, controller=forward)
    assert optimum(near, Goal("far", at(2), available=at(1), controller=forward)) == 2


def test_a_goal_offered_once_is_not_offered_again():
    def moved(observation, info):
        return info["previous"]["action"] == 1

    rest = Goal("rest", lambda *step: not moved(*step), controller=lambda *_: 0)
    assert optimum(rest, Goal("step", moved, controller=forward), limit=5) == 3
    assert optimum(rest, Goal("step", moved, controller=forward, once=True), limit=5) == 1


def test_a_script_that_never_finishes_is_named():
    with pytest.raises(subgoal.UsageError, match="'idle' can run for ever"):
        optimum(Goal("idle", at(2), controller=lambda *_: 0))


def test_probabilities_that_do_not_add_up_are_named():
    task = subgoal.Task(lambda: TableEnv([[[(0.5, 0, 0, True)]]], [1]))
    with pytest.raises(subgoal.TaskError, match=r"P\[0\]\[0\] are \[0.5\]"):
        subgoal.solve(task, horizon=1)


@pytest.mark.parametrize(
    ("task", "settings", "mend"),
    [
        ("gridworld", {}, "FiniteEnv"),
        ("CliffWalking-v1", {}, "--horizon"),
        ("corridor", {"task.length": 200, "task.visits": 100}, "too large"),
        ("corridor", {"meta.gamma": 0.5}, r"only task\.\* keys"),
        (subgoal.Task(treadmill, [Goal("end", at(2), controller=forward)]), {}, "choice_limit"),
        (subgoal.Task(lambda: gym.wrappers.ClipReward(treadmill(), 0, 0.5)), {}, "ClipReward"),
    ],
)
def test_what_cannot_be_solved_is_refused_with_the_mend(task, settings, mend):
    with pytest.raises(subgoal.UsageError, match=mend):
        subgoal.solve(task, settings)
