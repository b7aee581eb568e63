import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from command_line import command
from probes import QUIET, ROOT, Line, line_task, slow, stored_state, train

import subgoal
from subgoal import Goal, UsageError

SMALL = {"training.envs": 4, "controller.memory_size": 8}
MIDDLE = line_task().goals[0]
NEAR = Goal("near", reached=lambda _, info: info["cell"] == 1)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train(line_task(), settings=SMALL, steps=1500, out=tmp_path_factory.mktemp("old"))


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def start(task, source, settings=(), **keywords):
    settings = QUIET | dict(settings)
    return subgoal.train(task, start_from=source, settings=settings, progress=False, **keywords)


def test_it_keeps_the_agent_and_its_weights_and_no_experience(source, capsys):
    before = contents(source.path)
    run = start(
        line_task(), source, {"meta.learning_rate": 1e-9, "controller.learning_rate": 1e-9}, steps=1
    )
    assert "Controller: kept encoder, memory, heads." in capsys.readouterr().err
    assert (run.manifest.agent, run.settings.controller.memory_size) == ("rh-ppo", 8)
    old, new = (each.train_states()[1].params for each in (source, run))
    assert jax.tree.all(jax.tree.map(np.allclose, old.heads.policy, new.heads.policy))
    assert run.summary.seeds[0].mean_return == source.summary.seeds[0].mean_return == 1
    steps = run.summary.seeds[0].steps
    assert steps < 200
    assert stored_state(run).experience.buffers[0].written.sum() < 2 * steps
    assert contents(source.path) == before


class Stuck(Line):
    def step(self, action):
        return super().step(0)


def first_update(run):
    """The step count of the first row of metrics in which level 2 learned."""
    rows = run.learning_metrics()
    return rows["steps"][(rows["level"] == 2) & (rows["updates"] > 0)].min()


@pytest.mark.parametrize(
    ("env", "changes", "waits"),
    [(Stuck, {}, True), slow(Line, {}, False), slow(Stuck, {"meta.memory": "lstm"}, False)],
)
def test_a_plan_is_left_alone_while_the_controller_fails(source, env, changes, waits):
    settings = {"goals.wait": 2000, "goals.own_goal": False, "run.evaluations": 8} | changes
    run = start(line_task(env), source, settings, steps=4000)
    assert (first_update(run) >= 2000) == waits


def test_it_resumes_after_its_source_has_gone(source):
    shutil.copytree(source.path, "old")
    start(line_task(), "old", steps=1, out="new")
    shutil.rmtree("old")
    run = start(line_task(), "old", steps=300, out="new")
    assert (Path(run.manifest.origin.run).name, run.summary.seeds[0].steps > 299) == ("old", True)
    with pytest.raises(UsageError, match=r"it started from .*old"):
        start(line_task(), source, steps=600, out="new")


@pytest.mark.slow
def test_it_says_which_goals_came_and_went(source, capsys):
    run = start(line_task(goals=[NEAR]), source.path, {"meta.memory": "lstm"}, steps=1)
    assert capsys.readouterr().err.splitlines()[1:5] == [
        "  Controller: kept encoder, memory, heads.",
        "  Level 2: kept encoder; the rest starts anew.",
        "  New goals: near.",
        "  Goals removed: middle.",
    ]
    assert subgoal.load(run.path).manifest.origin.kept[2] == ["encoder"]


@pytest.mark.slow
def test_it_learns_the_opposite_reward(source):
    class Stay(Line):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, -reward, *rest

    run = start(line_task(Stay, goals=[NEAR, MIDDLE]), source, steps=20_000)
    assert run.metrics()["return"][:4].mean() < -0.5
    assert run.summary.seeds[0].mean_return == 0


def test_what_cannot_work_is_refused(source):
    before = contents(source.path)
    for out in source.path, source.path / "more":
        with pytest.raises(UsageError, match="has to stay as it is"):
            start(line_task(), source, out=out)
    with pytest.raises(UsageError, match="does not fit"):
        start(line_task(), source, {"controller.layers": [7], "meta.layers": [7]})
    with pytest.raises(UsageError, match="not both"):
        start(line_task(), source, {"controller.start_from": str(source.path)})
    frozen = SMALL | {"controller.start_from": str(source.path), "controller.frozen": True}
    with pytest.raises(UsageError, match="has not learned 'near'"):
        train(line_task(goals=[MIDDLE, NEAR]), settings=frozen)
    assert "its observations were" in command("train", "corridor", "--from", source.path).err
    assert "not a run folder" in command("train", "corridor", "--from", "nowhere").err
    assert contents(source.path) == before
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_flat_agent_takes_the_controller_and_a_stored_config_keeps_the_ramp(source):
    run = start(line_task(), source, {"goals.hierarchy": False}, steps=1)
    assert run.manifest.origin.kept == {1: ["encoder", "memory", "heads"]}
    again = start(line_task(), source, source.stored_settings, steps=1)
    assert (again.settings.meta.learner.ramp, again.settings.goals.wait) == (300, 20_000)


@pytest.mark.slow
def test_a_good_agent_stays_good_and_keeps_its_plan_on_a_new_map():
    trained = train("errands", "rh-q", steps=200_000)

    def success(task, steps):
        run = start(task, trained, {"run.evaluation_episodes": 200}, steps=steps)
        return run.summary.seeds[0].success

    assert success("errands", 2_000) > 0.9
    assert success(f"{ROOT}/benchmarks/new_tasks.py:errands_map", 40_000) > 0.75
