import pytest

import subgoal
from subgoal.studies.design import experiments


@pytest.fixture(autouse=True)
def only_prepared(monkeypatch):
    monkeypatch.setattr("subgoal.studies.study.run_study", lambda record, *_: record)


@pytest.mark.parametrize("name", experiments())
def test_every_experiment_is_valid_at_both_scales_and_has_claims(name):
    if name == "montezuma":
        pytest.importorskip("ale_py")
    full, default = (subgoal.reproduce(name, scale=scale) for scale in ("full", "default"))
    assert full.design.claims
    assert min(cell.seeds for cell in default.cells) >= 5
    for cell, published in zip(default.cells, full.cells, strict=True):
        if (cell.unit, cell.budget) != (published.unit, published.budget):
            assert "budget" in {each.setting for each in default.departures}


def test_the_thesis_at_full_scale_has_the_thesis_sizes():
    for cell in subgoal.reproduce("observability", scale="full").cells:
        assert (cell.budget, cell.unit) == (20_000, "episodes")
        assert (cell.resolved["task.observation"], cell.resolved["goals.pay"]) == (
            "pixels",
            "plain",
        )


def test_the_papers_experiment_has_the_papers_sizes():
    cells = subgoal.reproduce("expressiveness").cells
    budgets = {(cell.task, cell.budget, cell.unit, cell.seeds) for cell in cells}
    assert budgets >= {
        ("corridor", 10_000, "episodes", 10),
        ("landmark-grid", 20_000, "episodes", 10),
    }
    random_first = {cell.label() for cell in cells if cell.resolved.get("meta.random_episodes")}
    assert random_first >= {"corridor, rh-reinforce", "corridor, h-reinforce"}


def test_every_difference_from_the_publication_is_stated():
    record = subgoal.reproduce("observability", episodes=7, settings={"goals.timeout": 25})
    stated = {each.setting: (each.ours, each.published) for each in record.departures}
    assert stated["budget"] == ("7 episodes", "20,000 episodes")
    assert stated["goals.timeout"] == ("25", "0")
    assert stated["task.observation"] == ("symbolic", "pixels")
