import dataclasses

import pytest
from studies import coins

import subgoal
from subgoal.agents.spec import AgentSpec
from subgoal.runs.plan import make_plan
from subgoal.studies.facts_read import facts_read

GOALS = [
    subgoal.Goal("heads", reached="side", available=lambda _, info: info.get("steps") > 1),
    subgoal.Goal("paid", reached=lambda _, info: info["previous"]["reward"] > 0),
    subgoal.Goal("seen", reached=lambda observation, _: observation == 0),
]
TASK = dataclasses.replace(
    coins.fair, goals=GOALS, facts=lambda env: {"side": env.side, "steps": env.steps, "spare": 0}
)


@pytest.fixture(autouse=True)
def only_prepared(monkeypatch):
    monkeypatch.setattr("subgoal.studies.compare.run_study", lambda record, *_: record)


def test_the_facts_that_goals_look_up_are_found():
    assert facts_read(TASK) == {
        "heads": ["side", "steps"],
        "paid": ["the previous reward"],
        "seen": [],
    }


def test_the_default_agent_meets_four_controls_on_one_budget():
    record = subgoal.compare(TASK, settings={"meta.gamma": 0.5})
    told = [cell.agent for cell in record.cells if cell.resolved.get("meta.gamma") == 0.5]
    assert (told, len(record.cells)) == (["rh-q", "h-q"], 5)
    assert {(cell.budget, cell.unit) for cell in record.cells} == {(TASK.steps, "steps")}
    assert "Goal heads reads side, steps." in record.design.notes


@pytest.mark.parametrize(
    ("agent", "control", "differences"),
    [
        ("rh-q", "h-q", {"controller.forgets", "meta.forgets"}),
        ("r-q", "q", {"controller.forgets"}),
        ("r-ppo-shaped", "r-q", {"controller.sees"}),
    ],
)
def test_a_control_differs_from_its_twin_in_one_thing(agent, control, differences):
    settings = {cell.agent: cell.resolved for cell in subgoal.compare(TASK).cells}
    assert {key for key, value in settings[agent].items() if settings[control][key] != value} == (
        differences
    )


@pytest.mark.parametrize("task", [TASK, "gridworld"])
def test_the_agents_have_about_as_many_weights(task):
    sizes = []
    for cell in subgoal.compare(task).cells:
        plan = make_plan(task, cell.agent, settings=cell.settings)
        sizes.append(AgentSpec(plan.settings, plan.manifest.spec).count_weights())
    assert max(sizes) < 1.15 * min(sizes)


def test_a_task_with_no_goals_tests_only_memory():
    assert [cell.agent for cell in subgoal.compare(coins.fair).cells] == ["r-ppo", "ppo"]


def test_the_help_of_scripts_is_stated():
    assert (
        "rh-ppo and h-ppo move by the goals' scripts"
        in subgoal.compare("corridor").design.notes[-1]
    )
