import dataclasses

import pytest
from studies import coins

import subgoal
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
    monkeypatch.setattr("subgoal.studies.compare.conduct", lambda record, *_: record)


def test_the_facts_that_goals_look_up_are_found():
    assert facts_read(TASK) == {
        "heads": ["side", "steps"],
        "paid": ["the previous reward"],
        "seen": [],
    }


def test_the_default_agent_meets_four_controls_on_one_budget():
    record = subgoal.compare(TASK, settings={"meta.gamma": 0.5})
    assert {cell.agent: cell.settings for cell in record.cells} == {
        "rh-ppo": {"meta.gamma": 0.5},
        "h-ppo": {"meta.gamma": 0.5},
        "r-ppo": {},
        "r-ppo-shaped": {},
        "ppo": {},
    }
    assert {(cell.budget, cell.unit) for cell in record.cells} == {(TASK.steps, "steps")}
    assert "Goal heads reads side, steps." in record.design.notes


def test_a_task_with_no_goals_tests_only_memory():
    assert [cell.agent for cell in subgoal.compare(coins.fair).cells] == ["r-ppo", "ppo"]


def test_the_help_of_scripts_is_stated():
    assert (
        "rh-ppo and h-ppo move by the goals' scripts"
        in subgoal.compare("corridor").design.notes[-1]
    )
