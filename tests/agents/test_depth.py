"""Three levels and more."""

import pytest
from agents import scripted
from command_line import command
from probes import Line, build, train

import subgoal
from subgoal import Goal, Task
from subgoal.agents.options import Ending
from subgoal.training.rollout import play

OVER = {"a": [], "b": [], "c": [], "x": ["a", "b"], "y": ["b", "c"]}
A, B, C, X, Y, OWN = range(6)
CONTROLLER, MIDDLE, TOP = range(3)


def nested(over=OVER, **settings):
    goals = [Goal(name, lambda *_: False, over=under) for name, under in over.items()]
    return build(Task(Line, goals), settings={"meta.gamma": 0.5, "goals.timeout": 2} | settings)[0]


def played(reached_at_each_step):
    steps = [scripted.step(reached=reached) for reached in reached_at_each_step]
    return scripted.play(nested(), steps, [(A, B), (0, 1)])


def test_each_height_of_goals_gets_a_level_unless_that_is_turned_off():
    assert [level.spec.goals for level in nested().levels] == [(A, B, C, OWN), (X, Y, OWN), (OWN,)]
    assert [level.spec.goals for level in nested(**{"goals.nested": False}).levels] == [
        (A, B, C, X, Y, OWN),
        (OWN,),
    ]
    assert len(nested(OVER | {"z": ["x", "y"]}).levels) == 4


def test_the_middle_is_offered_only_what_is_under_each_goal_and_teaches_only_those():
    found, _ = played([[], [A]])
    first = found[0].transitions[MIDDLE]
    assert first.available.tolist() == [[1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 1]]
    assert (first.choice, scripted.learned(nested(), found, MIDDLE)[2].tolist()) == (A, [[1, 0, 1]])


def test_each_level_chooses_when_its_own_goal_ends_and_an_ending_cuts_those_below():
    found, carries = played([[], [A], [], [X]])
    writes = [[bool(decision.written[level]) for decision in found] for level in range(3)]
    assert writes == [[1, 1, 1, 1], [1, 1, 0, 1], [1, 0, 0, 1]]
    assert carries[-1].endings[MIDDLE] == Ending.REACHED
    assert played([[], [X]])[1][-1].endings[CONTROLLER] == Ending.CUT
    # Its second option took two moves, and only the last paid, toward x alone.
    reward, discount, _ = scripted.learned(nested(), found, MIDDLE)
    assert (reward[-1].tolist(), discount[-1].tolist()) == ([0.5, 0, 0], [0, 0.25, 0.25])


def test_a_goal_that_is_reached_in_passing_earns_nothing_from_the_moves_after_that():
    found, _ = played([[], [Y], [Y]])
    reward, discount, _ = scripted.learned(nested(), found, MIDDLE)
    assert (reward.tolist(), discount.tolist()) == ([[0, 1, 0]], [[0.25, 0, 0.25]])


def test_a_higher_option_has_four_times_as_long():
    found, _ = played([[]] * 9)
    assert [n for n, decision in enumerate(found) if decision.written[MIDDLE]] == [0, 2, 4, 6, 8]
    assert [n for n, decision in enumerate(found) if decision.written[TOP]] == [0, 8]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crafting")
    return train("crafting", settings={"task.items": 1}, steps=20_000, out=folder)


@pytest.mark.slow
def test_three_levels_learn():
    assert (
        train("crafting", settings={"task.items": 1}, steps=500_000).summary.seeds[0].success > 0.9
    )


def test_the_diagnosis_names_each_goals_level(run):
    (result,) = run.summary.seeds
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
