"""What the learners report, and where it goes."""

import csv

import numpy as np
import pytest
from probes import Fork, Treadmill, line_task, slow, train

import subgoal
from subgoal import Task

ALWAYS = {"updates", "loss", "entropy", "gradient_norm", "learning_rate", "reward_unit"}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    statuses, settings = [], {"run.tensorboard": True, "run.evaluations": 5}
    out = tmp_path_factory.mktemp("line")
    return train(
        line_task(), settings=settings, steps=3000, out=out, callback=statuses.append
    ), statuses


def test_the_callback_gets_what_the_table_holds_for_each_level(watched):
    run, statuses = watched
    table = run.learning_metrics()
    told = [(s.steps, level, metrics) for s in statuses for level, metrics in s.learning.items()]
    assert [each[:2] for each in told] == list(zip(table["steps"], table["level"], strict=True))
    assert set(table["level"]) == {1, 2}
    for name in ALWAYS | {"kl", "explained_variance"}:
        assert [each[2][name] for each in told] == pytest.approx(table[name], rel=1e-6, abs=1e-9)
    with (run.path / "learning.csv").open() as file:
        assert next(csv.reader(file)) == list(table)


def test_tensorboard_and_the_report_show_them(watched):
    run, _ = watched
    (events,) = (run.path / "tensorboard").iterdir()
    rows = np.sum(run.learning_metrics()["level"] == 2)
    assert events.read_bytes().count(b"level_2/explained_variance/seed_0") == rows
    assert "figures/learning-level-2.svg" in subgoal.report(run).read_text()
    shown = list(csv.DictReader((run.path / "tables/learning.csv").read_text().splitlines()))
    assert [(row["level"], row["learning rate"]) for row in shown] == [
        ("1", "0.002"),
        ("2", "0.002"),
    ]


@pytest.mark.parametrize(
    ("learner", "own", "expected"),
    [
        ("ppo", {"epochs": 1, "minibatches": 1, "trace_length": 4}, {"kl": 0}),
        # Every value starts at 0, and each step pays 1.
        ("actor-critic", {}, {"td_error": 1, "loss": np.log(2) + 1 / 2}),
        slow("reinforce", {}, {"kl": 0, "loss": np.log(2)}),
        (
            "q",
            {"trace_length": 1, "replay_start": 0, "epsilon_span": 1e9},
            {"td_error": 1, "loss": 1 / 2, "epsilon": 1},
        ),
    ],
)
def test_the_first_updates_metrics_are_those_worked_by_hand(learner, own, expected):
    settings = {"controller": {"learner": learner, "head_layers": [], **own}, "training.period": 5}
    table = train(
        Task(Treadmill(lasts=1)), "ppo", settings | {"training.envs": 2}, steps=1
    ).learning_metrics()
    assert table.keys() >= ALWAYS
    expected |= {"updates": 1, "entropy": np.log(2), "level": 1}
    assert {name: table[name].item() for name in expected} == pytest.approx(expected, abs=1e-5)


def test_a_level_that_makes_no_updates_has_no_rows():
    run = train(
        Task(Fork(), action_mask="allowed"), "dqn", {"controller.trace_length": 1}, steps=10
    )
    assert {len(column) for column in run.learning_metrics().values()} == {0}
    assert "td_error" in run.learning_metrics()
