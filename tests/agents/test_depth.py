"""Three levels and more."""

import jax
import numpy as np
import pytest
from command_line import command
from probes import Line, build, randomised, train

import subgoal
from subgoal import Goal, Task
from subgoal.agents.act import act
from subgoal.agents.carry import fresh_carry
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.training.rollout import play
from subgoal.training.state import new_learning

OVER = {"a": [], "b": [], "c": [], "x": ["a", "b"], "y": ["b", "c"]}
A, B, C, X, Y, OWN = range(6)
CONTROLLER, MIDDLE, TOP = range(3)
compiled_act = jax.jit(act)


def nested(over=OVER, **settings):
    goals = [Goal(name, lambda *_: False, over=under) for name, under in over.items()]
    return build(Task(Line, goals), settings={"meta.gamma": 0.5, "goals.timeout": 2} | settings)[0]


def decisions(reached_at_each_step, orders=((A, B), (0, 1))):
    agent = nested()
    networks = tuple(randomised([level.network for level in new_learning(agent, 0)]))
    carry, found = fresh_carry(agent), []
    for reached in reached_at_each_step:
        flags, no = np.isin(range(6), reached), np.bool_(False)
        signals = (no, no, no, flags, flags & no, flags | ~no, np.zeros(6, np.float32), None)
        percept = Percept((np.int32(0),), np.float32([0]), *signals)
        dials = Dials((0.0,) * 3)
        carry, decision = compiled_act(
            agent, networks, carry, percept, dials, None, [*np.int32(orders)]
        )
        found.append(jax.device_get(decision))
    return found


def test_each_height_of_goals_gets_a_level_unless_that_is_turned_off():
    assert [level.goals for level in nested().levels] == [(A, B, C, OWN), (X, Y, OWN), (OWN,)]
    assert [level.goals for level in nested(**{"goals.nested": False}).levels] == [
        (A, B, C, X, Y, OWN),
        (OWN,),
    ]
    assert len(nested(OVER | {"z": ["x", "y"]}).levels) == 4


def test_the_middle_is_offered_only_what_is_under_each_goal_and_teaches_only_those():
    row = decisions([[]])[0].rows[MIDDLE]
    assert row.available.tolist() == [[1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 1]]
    assert (row.choice, row.teaches.tolist()) == (A, [True, False, True])


def test_each_level_chooses_when_its_own_goal_ends_and_an_ending_cuts_those_below():
    found = decisions([[], [A], [], [X]])
    writes = [[bool(decision.writes[level]) for decision in found] for level in range(3)]
    assert writes == [[1, 1, 1, 1], [1, 1, 0, 1], [1, 0, 0, 1]]
    assert found[-1].endings[MIDDLE] == Ending.REACHED
    assert decisions([[], [X]])[-1].endings[CONTROLLER] == Ending.CUT
    # Its second option took two moves, and only the last paid, toward x alone.
    row = found[-1].rows[MIDDLE]
    assert (row.reward.tolist(), row.discount.tolist()) == ([0.5, 0, 0], [0, 0.25, 0.25])


def test_a_higher_option_has_four_times_as_long():
    found = decisions([[]] * 9)
    assert [n for n, decision in enumerate(found) if decision.writes[MIDDLE]] == [0, 2, 4, 6, 8]
    assert [n for n, decision in enumerate(found) if decision.writes[TOP]] == [0, 8]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crafting")
    return train("crafting", settings={"task.items": 1}, steps=250_000, out=folder)


def test_three_levels_learn_and_the_diagnosis_names_each_goals_level(run):
    (result,) = run.summary.seeds
    assert result.success >= 0.9
    levels = {goal.goal: goal.level for goal in result.goals}
    assert (levels["raft"], levels["forest"], levels["(task)"]) == (2, 1, 1)


def test_every_level_can_be_steered_and_is_asked_once_for_each_choice(run):
    asked, stations, policy = [], iter(["mine", "forge", "bench"] * 30), run.policy()

    def steer(choice):
        asked.append((choice.level, choice.under))
        return "axe" if choice.level == 3 else next(stations)

    episode = play(policy, run.task, run.task.make_env(), 0, steer)
    assert asked[:2] == [(3, ()), (2, ("axe",))]
    assert asked.count((2, ("axe",))) == len(episode.options)
    assert [option.goal for option in episode.options[:3]] == ["mine", "forge", "bench"]
    assert policy.stack == ("axe", policy.goal)


def test_explain_gives_a_machine_for_each_level(run):
    top = command("explain", run.path, "--episodes", 20, "--json").json()
    (middle,) = top["lower_levels"]
    assert (top["level"], middle["level"]) == (3, 2)
    assert {rule["goal"] for rule in top["machine"]["rules"]} <= {"raft", "axe", "pot", "(task)"}
    assert all("/" in rule["state"] for rule in middle["machine"]["rules"])
    with pytest.raises(subgoal.UsageError, match="level cannot be 4"):
        subgoal.explain(run, level=4)
