"""`observe` and `act` on scripted time steps, and what is then learned from their transitions."""

import jax
import numpy as np
import pytest
from agents import scripted
from agents.scripted import EARLY, learned, step
from probes import Line, build

from subgoal import Goal, Task
from subgoal.agents.options import Ending

A, B, OWN = range(3)
CONTROLLER, META = range(2)


def agent_for(name="rh-ppo", settings=(), choice_limit=None, **b):
    goals = [Goal("a", lambda *_: False), Goal("b", lambda *_: False, **b)]
    small = {"controller.memory_size": 4, "controller.gamma": 0.9, "meta.gamma": 0.9}
    return build(Task(Line, goals, choice_limit=choice_limit), name, small | dict(settings))[0]


def play(agent, steps, order=(A, B)):
    return scripted.play(agent, steps, [[*order, order[-1]][:2]])


THREE_MOVES = [step(), step(1, 1), step(2, 1), step(3, 1, reached=[A])]


@pytest.mark.parametrize(("semi_markov", "target"), [(True, 6.355), (False, 7.5)])
def test_an_option_that_pays_1_1_1_before_a_state_worth_5(semi_markov, target):
    agent = agent_for(settings={"meta.semi_markov": semi_markov})
    decisions, _ = play(agent, THREE_MOVES)
    assert [bool(decision.written[META]) for decision in decisions] == [1, 0, 0, 1]
    reward, discount, _ = learned(agent, decisions, META)
    assert (reward + discount * 5).item() == pytest.approx(target)


def test_a_reached_goal_ends_its_own_return_and_no_other():
    decisions, carries = play(agent := agent_for(), [*THREE_MOVES, step()])
    assert carries[3].endings[0] == Ending.REACHED
    reward, discount, loss_mask = learned(agent, decisions, CONTROLLER)
    assert reward[2].tolist() == [1, 0, 1]
    assert discount[2].tolist() == pytest.approx([0, 0.9, 0.9])
    assert loss_mask[3].tolist() == [False, True, True]
    assert decisions[3].transitions[META].memory.any()
    assert decisions[3].transitions[CONTROLLER].memory.any()


@pytest.mark.parametrize(
    ("last", "ending", "controller", "meta"),
    [
        (step(), Ending.TIMED_OUT, 0.9, 0.81),
        (step(failed=[B]), Ending.FAILED, 0, 0.81),
        (step(truncated=True), Ending.CUT, 0.9, 0.81),
        (step(terminated=True), Ending.CUT, 0, 0),
        (step(terminated=True, truncated=True), Ending.CUT, 0, 0),
    ],
)
def test_timeouts_and_truncation_bootstrap_and_failure_and_termination_do_not(
    last, ending, controller, meta
):
    decisions, carries = play(agent := agent_for(timeout=2), [step(), step(), last], order=[B])
    assert carries[-1].endings[0] == ending
    reward, discount, _ = learned(agent, decisions, CONTROLLER)
    assert (reward[-1, B], discount[-1, B]) == pytest.approx((0, controller))
    assert learned(agent, decisions, META)[1].item() == pytest.approx(meta)


def test_the_controller_feels_costs_but_not_gains_on_the_way_to_a_goal():
    decisions, _ = play(agent := agent_for(), [step(), step(reward=-0.5), step(reward=0.5)])
    assert learned(agent, decisions, CONTROLLER)[0].tolist() == [[-0.5, -0.5, -0.5], [0, 0, 0.5]]


def test_a_goal_is_counted_each_time_that_it_comes_to_hold():
    holding = [(), [A], [A], (), [A], [B]]
    _, carries = play(agent_for(), [step(reached=goals) for goals in holding])
    assert carries[-1].statistics.counts[1].tolist() == [2, 1, 0]


def test_what_is_recorded_does_not_depend_on_how_it_will_be_paid():
    steps = [step(), step(1, -1), step(2, reached=[A]), step(3, 2, terminated=True)]
    other = {"controller.costs": 7.0, "controller.gamma": 0.1}
    usual, changed = (play(agent_for(settings=each), steps)[0] for each in ({}, other))
    assert jax.tree.all(jax.tree.map(np.array_equal, usual, changed))


def test_costs_on_the_way_to_a_goal_are_shares_of_the_largest_reward_so_far():
    decisions, _ = play(agent := agent_for(), [step(), step(reward=-1)])
    paid = learned(agent, decisions, CONTROLLER, EARLY._replace(largest_reward=20.0))[0]
    assert paid[0].tolist() == pytest.approx([-0.05, -0.05, -1])


@pytest.mark.parametrize("forgets", [True, False])
def test_a_level_that_forgets_chooses_from_the_present_alone(forgets):
    agent = agent_for(settings={"controller.forgets": forgets, "meta.forgets": forgets})
    lasts = [
        play(agent, [step(cell), step(cell, 1), step(3, reached=[A])])[1][-1] for cell in (0, 1)
    ]
    for height in (CONTROLLER, META):
        assert np.array_equal(*(last.levels[height].memory for last in lasts)) == forgets


@pytest.mark.parametrize(
    ("steps", "offered"),
    [
        ([step(reached=[A])], [0, 1, 1]),
        ([step(unavailable=[B])], [1, 0, 1]),
        ([step(), step(reached=[B]), step(failed=[A])], [1, 0, 1]),
    ],
)
def test_a_goal_that_holds_is_unavailable_or_is_done_once_is_not_offered(steps, offered):
    last = play(agent_for(once=True), steps)[0][-1]
    assert last.transitions[META].available.tolist() == [offered]


def test_if_no_goal_is_left_all_are_offered_and_the_option_still_moves():
    (only,), (carry,) = play(agent_for(settings={"goals.own_goal": False}), [step(reached=[A, B])])
    assert only.transitions[META].available.all()
    assert not carry.action.wait


def test_under_a_choice_limit_a_goal_that_holds_spends_a_choice_without_moving():
    agent = agent_for(choice_limit=2)
    decisions, carries = play(agent, [step(reached=[A], reward=7)] * 3, order=[A])
    assert [(each.action.wait, each.action.stop) for each in carries] == [(1, 0), (1, 0), (0, 1)]
    assert [d.last for d in decisions] == [0, 0, 1]
    assert [d.written[CONTROLLER] for d in decisions] == [0, 0, 1]
    reward, discount, _ = learned(agent, decisions, META)
    assert (reward.tolist(), discount.ravel()) == ([[0], [0]], pytest.approx([0.9, 0]))
    assert not carries[-1].statistics.sums.any()


def test_a_controller_that_waited_out_its_first_turn_still_starts_with_a_cleared_memory():
    decisions, _ = play(agent_for(choice_limit=9), [step(reached=[A])] * 2 + [step()])
    written = [d.transitions[CONTROLLER].first for d in decisions if d.written[CONTROLLER]]
    assert written == [True, False]


TWO_EPISODES = [*THREE_MOVES, step(4, terminated=True), step()]


@pytest.mark.parametrize(
    ("name", "controller_clears"),
    [("rh-ppo", [0, 5]), ("hdrqn-v1", [0, 3, 5]), ("hdrqn-v2", [0, 3, 5])],
)
def test_each_memory_is_cleared_by_its_own_rule(name, controller_clears):
    stored = {"meta.stored_states": True, "controller.stored_states": True}
    decisions, _ = play(agent_for(name, stored if "drqn" in name else {}), TWO_EPISODES)
    for height, clears in [(CONTROLLER, controller_clears), (META, [0, 5])]:
        rows = {n: d.transitions[height] for n, d in enumerate(decisions) if d.written[height]}
        assert [n for n in rows if rows[n].first] == clears
        assert [n for n in rows if not np.any(rows[n].memory)] == clears


def test_v2s_meta_controller_sees_only_the_controllers_output_at_its_last_action():
    decisions, carries = play(agent_for("hdrqn-v2"), TWO_EPISODES)
    first, second = (decisions[n].transitions[META] for n in (0, 3))
    assert (first.frames, first.context.tolist()) == ((), [0] * 4)
    assert second.context.any()
    assert second.context.tolist() == carries[2].levels[CONTROLLER].memory[0].tolist()


def test_a_stack_holds_the_last_four_frames_of_this_episode_alone():
    decisions, _ = play(agent_for("h-dqn-stacked"), TWO_EPISODES)
    stacks = [decision.transitions[CONTROLLER].frames[0].tolist() for decision in decisions]
    assert stacks[1::2] == [[0, 0, 0, 1], [0, 1, 2, 3], [0, 0, 0, 0]]
    assert decisions[3].transitions[META].frames[0].tolist() == [0, 1, 2, 3]


def test_a_held_action_is_one_step_until_its_moves_or_its_option_end():
    agent = agent_for(settings={"controller.repeat": 2})
    decisions, carries = play(agent, [*THREE_MOVES, step(4), step(3)])
    assert [bool(decision.written[CONTROLLER]) for decision in decisions] == [1, 0, 1, 1, 0, 1]
    assert carries[0].action.choice == carries[1].action.choice
    reward, discount, _ = learned(agent, decisions, CONTROLLER)
    assert reward[:, OWN].tolist() == pytest.approx([1.9, 1, 0])
    assert discount[:, OWN].tolist() == pytest.approx([0.81, 0.9, 0.81])
