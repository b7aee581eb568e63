"""`act`, fed scripted percepts."""

import jax
import numpy as np
import pytest
from probes import Line, build, randomised

from subgoal import Goal, Task
from subgoal.agents.act import act
from subgoal.agents.carry import fresh_carry
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials, Progress, dials_at
from subgoal.agents.tally import Ending
from subgoal.training.state import new_learning

A, B, OWN = range(3)
CONTROLLER, META = range(2)
compiled_act = jax.jit(act)


def agent_for(name="rh-ppo", settings=(), choice_limit=None, **b):
    goals = [Goal("a", lambda *_: False), Goal("b", lambda *_: False, **b)]
    small = {"controller.memory_size": 4, "controller.gamma": 0.9, "meta.gamma": 0.9}
    return build(Task(Line, goals, choice_limit=choice_limit), name, small | dict(settings))[0]


def step(
    cell=0, reward=0, reached=(), failed=(), unavailable=(), terminated=False, truncated=False
):
    flags = [np.isin(range(3), goals) for goals in (reached, failed, unavailable)]
    ends = map(np.bool_, (terminated, truncated, False))
    parts, shaping = (np.int32(cell),), np.zeros(3, np.float32)
    return Percept(parts, np.float32([reward]), *ends, *flags[:2], ~flags[2], shaping, None)


def play(agent, percepts, order=(A, B), bonus=0.0):
    """Each step's decision, and the carry after it."""
    networks = randomised([level and level.network for level in new_learning(agent, 0)])
    carry, played = fresh_carry(agent), []
    for percept in percepts:
        dials, goals = Dials((0.0, 0.0), bonus), np.int32([*order, order[-1]][:2])
        carry, decision = compiled_act(agent, tuple(networks), carry, percept, dials, None, [goals])
        played.append(jax.device_get((decision, carry)))
    return [decision for decision, _ in played], [carry for _, carry in played]


THREE_MOVES = [step(), step(1, 1), step(2, 1), step(3, 1, reached=[A])]


@pytest.mark.parametrize(("semi_markov", "target"), [(True, 6.355), (False, 7.5)])
def test_an_option_that_pays_1_1_1_before_a_state_worth_5(semi_markov, target):
    decisions, _ = play(agent_for(settings={"meta.semi_markov": semi_markov}), THREE_MOVES)
    assert [bool(decision.writes[META]) for decision in decisions] == [1, 0, 0, 1]
    row = decisions[-1].rows[META]
    assert row.reward[0] + row.discount[0] * 5 == pytest.approx(target)


def test_a_reached_goal_ends_its_own_return_and_no_other():
    last = play(agent_for(), THREE_MOVES)[0][-1]
    assert last.endings[0] == Ending.REACHED
    assert last.rows[CONTROLLER].reward.tolist() == [1, 0, 1]
    assert last.rows[CONTROLLER].discount.tolist() == pytest.approx([0, 0.9, 0.9])
    assert last.rows[CONTROLLER].teaches.tolist() == [False, True, True]
    assert last.rows[META].memory.any()
    assert last.rows[CONTROLLER].memory.any()


@pytest.mark.parametrize(
    ("percept", "ending", "controller", "meta"),
    [
        (step(), Ending.TIMED_OUT, 0.9, 0.81),
        (step(failed=[B]), Ending.FAILED, 0, 0.81),
        (step(truncated=True), Ending.CUT, 0.9, 0.81),
        (step(terminated=True), Ending.CUT, 0, 0),
        (step(terminated=True, truncated=True), Ending.CUT, 0, 0),
    ],
)
def test_timeouts_and_truncation_bootstrap_and_failure_and_termination_do_not(
    percept, ending, controller, meta
):
    last = play(agent_for(timeout=2), [step(), step(), percept], order=[B])[0][-1]
    assert last.endings[0] == ending
    assert last.rows[CONTROLLER].reward[B] == 0
    assert last.rows[CONTROLLER].discount[B] == pytest.approx(controller)
    assert last.rows[META].discount[0] == pytest.approx(meta)


def test_the_controller_feels_costs_but_not_gains_on_the_way_to_a_goal():
    decisions, _ = play(agent_for(), [step(), step(reward=-0.5), step(reward=0.5)])
    rewards = [decision.rows[CONTROLLER].reward.tolist() for decision in decisions[1:]]
    assert rewards == [[-0.5, -0.5, -0.5], [0, 0, 0.5]]


def test_a_goal_earns_its_bonus_once_and_not_by_losing():
    again = [
        step(),
        step(reached=[A]),
        step(),
        step(reached=[A]),
        step(reached=[B], terminated=True),
    ]
    decisions, _ = play(agent_for(), again, bonus=0.5)
    assert [decision.rows[CONTROLLER].reward[OWN] for decision in decisions[1:]] == [0.5, 0, 0, 0]
    assert decisions[-1].tally.per_move[1].tolist() == [2, 1, 0]


def test_rewards_that_could_be_luck_hardly_fade_the_bonus():
    lucky = sure = Progress(0, 0, 0.0, 0.0, 0.0, 0)
    both = np.ones(2, bool)
    for _ in range(300):
        lucky = lucky.after(both, both, np.array([True, False]), np.ones(2))
        sure = sure.after(both, both, both, np.ones(2))
    assert lucky.practised < 300 / 2**5 < 450 < sure.practised < 600


def test_in_the_end_the_bonus_is_gone_costs_are_whole_and_only_reluctance_stays():
    agent = agent_for()
    early, late = (
        dials_at(agent, Progress(0, n, 1.0, n, 20.0, 0), [None, None]) for n in (0, 3000)
    )
    assert (early.bonus, early.cost_weight) == pytest.approx((10, 0.001))
    assert (late.bonus, late.cost_weight) == pytest.approx((0, 1), abs=1e-6)
    assert late.reluctance == pytest.approx(20 * agent.goals.reluctance) != 0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"goals.bonus": 0}, (0, 0.001)), ({"goals.ease_costs": False}, (10, 1))],
)
def test_the_bonus_and_the_easing_of_costs_turn_off_apart(settings, expected):
    early = dials_at(agent_for(settings=settings), Progress(0, 0, 1.0, 0, 20.0, 0), [None, None])
    assert (early.bonus, early.cost_weight) == pytest.approx(expected)


@pytest.mark.parametrize("forgets", [True, False])
def test_a_level_that_forgets_chooses_from_the_present_alone(forgets):
    agent = agent_for(settings={"controller.forgets": forgets, "meta.forgets": forgets})
    lasts = [
        play(agent, [step(cell), step(cell, 1), step(3, reached=[A])])[1][-1] for cell in (0, 1)
    ]
    for height in (CONTROLLER, META):
        assert np.array_equal(*(last.levels[height].memory for last in lasts)) == forgets


@pytest.mark.parametrize(
    ("percepts", "offered"),
    [
        ([step(reached=[A])], [0, 1, 1]),
        ([step(unavailable=[B])], [1, 0, 1]),
        ([step(), step(reached=[B]), step(failed=[A])], [1, 0, 1]),
    ],
)
def test_a_goal_that_holds_is_unavailable_or_is_done_once_is_not_offered(percepts, offered):
    last = play(agent_for(once=True), percepts)[0][-1]
    assert last.rows[META].available.tolist() == [offered]


def test_if_no_goal_is_left_all_are_offered_and_the_option_still_moves():
    (only,) = play(agent_for(settings={"goals.own_goal": False}), [step(reached=[A, B])])[0]
    assert only.rows[META].available.all()
    assert only.command.moves


def test_under_a_choice_limit_a_goal_that_holds_spends_a_choice_without_moving():
    decisions, _ = play(agent_for(choice_limit=2), [step(reached=[A], reward=7)] * 3, order=[A])
    assert [(bool(d.command.playing), bool(d.command.moves)) for d in decisions] == [
        (True, False),
        (True, False),
        (False, False),
    ]
    assert [d.rows[META].discount[0] for d in decisions[1:]] == pytest.approx([0.9, 0])
    assert decisions[-1].tally.rewards[0] == 0


TWO_EPISODES = [*THREE_MOVES, step(4, terminated=True), step()]


@pytest.mark.parametrize(
    ("name", "controller_clears"),
    [("rh-ppo", [0, 5]), ("hdrqn-v1", [0, 3, 5]), ("hdrqn-v2", [0, 3, 5])],
)
def test_each_memory_is_cleared_by_its_own_rule(name, controller_clears):
    stored = {"meta.stored_states": True, "controller.stored_states": True}
    decisions, _ = play(agent_for(name, stored if "drqn" in name else {}), TWO_EPISODES)
    for height, clears in [(CONTROLLER, controller_clears), (META, [0, 5])]:
        rows = {n: d.rows[height] for n, d in enumerate(decisions) if d.writes[height]}
        assert [n for n in rows if rows[n].first] == clears
        assert [n for n in rows if not rows[n].memory.any()] == clears


def test_v2s_meta_controller_sees_only_the_controllers_output_at_its_last_action():
    decisions, carries = play(agent_for("hdrqn-v2"), TWO_EPISODES)
    first, second = (decisions[n].rows[META].inputs for n in (0, 3))
    assert (first.frames, first.context.tolist()) == ((), [0] * 4)
    assert second.context.any()
    assert second.context.tolist() == carries[2].levels[CONTROLLER].memory[:4].tolist()


def test_a_stack_holds_the_last_four_frames_of_this_episode_alone():
    decisions, _ = play(agent_for("h-dqn-stacked"), TWO_EPISODES)
    stacks = [decision.rows[CONTROLLER].inputs.frames[0].tolist() for decision in decisions]
    assert stacks[1::2] == [[0, 0, 0, 1], [0, 1, 2, 3], [0, 0, 0, 0]]
    assert decisions[3].rows[META].inputs.frames[0].tolist() == [0, 1, 2, 3]
