"""Run folders that earlier releases made. `store.py` says how, and they are never made again."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from probes import batch_of, build, slow
from safetensors.numpy import load_file
from stored import cases

import subgoal
from subgoal.runs.checkpoint import Checkpoint, tensor_names
from subgoal.training.state import state_shapes

STORED = Path(__file__).with_name("format-1")
COSTLY = ("q", "three-levels", "restarts", "reinforce")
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


@pytest.mark.parametrize("name", [slow(name) if name in COSTLY else name for name in cases.RUNS])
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


def test_a_stored_run_keeps_its_agent_and_its_deleted_settings_on_record():
    copy_of("host")
    run = cases.train("host", "host", times=2)
    assert run.summary.agent == "rh-ppo"
    assert "bonus" not in (run.path / "settings.toml").read_text()
    assert "bonus = 0.0" in (run.path / "settings.format-1.toml").read_text()
    with pytest.raises(subgoal.UsageError, match=r"goals.bonus no longer exists"):
        cases.train("host", "new")


def test_a_stored_study_opens_with_its_scores_and_trains_on_in_the_same_folders():
    study = subgoal.load_study(copy_of("study"))
    assert [result.scores().tolist() for result in study.cells] == EXPECTED["study"]
    assert "Memory helps" in subgoal.report(study).read_text()
    longer = subgoal.study(cases.STUDY, "study", steps=400, workers=0, progress=False)
    assert [list(result.runs) for result in longer.cells] == [list(r.runs) for r in study.cells]
    assert min(seed.result.steps for result in longer.cells for seed in result.seeds) >= 400


@pytest.mark.parametrize("name", ["default", "q", "three-levels", "host", "reinforce"])
def test_stored_experience_pays_and_teaches_as_it_did(name):
    run = subgoal.load(copy_of(name), cases.RUNS[name]["task"])
    old, shapes = load_file(run.path / "checkpoint.safetensors"), state_shapes(run.agent)
    with Checkpoint(run.path) as saved:
        like = shapes._replace(experience=shapes.experience._replace(carry=None))
        experience = saved.read(0, like, run.agent).experience
    for height, (level, buffer) in enumerate(
        zip(run.agent.levels, experience.buffers, strict=True)
    ):
        if not level.learns:
            continue
        rows = f"0/experience/rings/{height}/rows"
        steps = min(len(old[f"{rows}/first"]) - 1, buffer.written.min())
        numbers, envs = buffer.written + np.arange(-steps, 0)[:, None], np.arange(run.agent.envs)
        reward, discount, teaches = (
            old[f"{rows}/{field}"][numbers % len(old[f"{rows}/first"]), envs]
            for field in ("reward", "discount", "teaches")
        )
        batch = batch_of(level, jax.device_put(buffer).trace(envs, numbers, 1))
        paid, mask = level.reward.pay(batch, experience.progress)[0].reward, teaches[:-1]
        assert mask.any()
        np.testing.assert_array_equal(batch.loss_mask, mask)
        np.testing.assert_allclose(paid[mask], reward[1:][mask], atol=1e-6)
        np.testing.assert_allclose(batch.discount[mask], discount[1:][mask], rtol=1e-5)


def test_learning_metrics_begin_where_a_stored_run_is_trained_on_and_spare_a_users_file():
    before = subgoal.load(copy_of("default"))
    assert len(before.learning_metrics()["loss"]) == 0
    (mine := before.path / "learning.csv").write_text("my,notes\n")
    with pytest.raises(subgoal.UsageError, match=r"learning.csv exists"):
        cases.train("default", "default", times=2)
    assert mine.read_text() == "my,notes\n"
    mine.unlink()
    steps = before.summary.seeds[0].steps
    assert cases.train("default", "default", times=2).learning_metrics()["steps"].min() > steps


def test_the_tensors_of_todays_format_keep_their_names_and_order():
    """A rename that fails this needs a migration. Optimisers and buffers follow the order."""
    q = cases.RUNS["q"]
    agents = [
        ("gridworld", "rh-q", {}),
        ("corridor", "rh-ppo", {}),
        (q["task"], q["agent"], q["settings"]),
    ]
    names = [name for given in agents for name in tensor_names(build(*given)[1].shapes, 0)]
    names = list(dict.fromkeys(names))
    names += [*subgoal.Transition._fields, *subgoal.Feedback._fields]
    assert names == STORED.with_name("format-2-tensors.txt").read_text().split()
