"""Run folders that earlier releases made. `store.py` says how, and they are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from stored import cases

import subgoal

STORED = Path(__file__).with_name("format-1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


def copy_of(name):
    return shutil.copytree(STORED / name, Path(name))


def tables_of(run):
    tables = {name: getattr(run, name)() for name in ("metrics", "evaluations", "timing")}
    return {name: {key: table[key].tolist() for key in table} for name, table in tables.items()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", cases.RUNS)
def test_a_stored_run_opens_unchanged_with_the_same_actions_and_tables(name):
    before = contents(copy_of(name))
    run = subgoal.load(name, cases.RUNS[name]["task"])
    np.testing.assert_equal(tables_of(run), EXPECTED[name]["tables"])
    for played, stored in zip(cases.greedy_actions(run), EXPECTED[name]["actions"], strict=True):
        (goals, actions), (stored_goals, stored_actions) = (
            zip(*played, strict=True),
            zip(*stored, strict=True),
        )
        assert goals == stored_goals
        np.testing.assert_allclose(actions, stored_actions, atol=1e-4)
    assert [result.seed for result in run.summary.seeds] == run.seeds
    assert contents(run.path) == before


@pytest.mark.parametrize("name", cases.RUNS)
def test_the_command_that_made_a_stored_run_trains_it_on(name):
    before = subgoal.load(copy_of(name)).summary.seeds[0]
    cases.train(name, name, times=2)
    run = cases.train(name, name, times=3)
    assert run.summary.seeds[0].steps > before.steps
    stored, metrics = EXPECTED[name]["tables"]["metrics"], run.metrics()
    for column in stored:
        np.testing.assert_equal(
            metrics[column][: before.episodes], stored[column][: before.episodes]
        )
    numbers = metrics["episode"][metrics["seed"] == 0].tolist()
    assert numbers == list(range(1, run.summary.seeds[0].episodes + 1))


def test_a_stored_study_opens_with_its_scores_and_trains_on_in_the_same_folders():
    study = subgoal.load_study(copy_of("study"))
    assert [result.scores().tolist() for result in study.cells] == EXPECTED["study"]
    assert "Memory helps" in subgoal.report(study).read_text()
    longer = subgoal.study(cases.STUDY, "study", steps=400, workers=0, progress=False)
    assert [list(result.runs) for result in longer.cells] == [list(r.runs) for r in study.cells]
    assert min(seed.result.steps for result in longer.cells for seed in result.seeds) >= 400
