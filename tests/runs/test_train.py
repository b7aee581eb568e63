import errno
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import jax
import numpy as np
import pandas as pd
import psutil
import pytest
from probes import Line, line_task, slow, stored_state, train

import subgoal
from subgoal import Goal, SubgoalError, UsageError
from subgoal.runs import checkpoint


def same_training(one, other):
    tables = [pd.DataFrame(run.metrics()) for run in (one, other)]
    states = [jax.tree.leaves(stored_state(run, run.seeds[-1])) for run in (one, other)]
    return tables[0].equals(tables[1]) and all(map(np.array_equal, *states, strict=True))


@pytest.mark.parametrize("task", ["corridor", slow(line_task())], ids=["compiled", "host"])
def test_the_same_seed_gives_the_same_run_and_another_does_not(task):
    first, again, other = (train(task, seed=s, seeds=2, steps=1500) for s in (0, 0, 2))
    assert (first.path / "metrics.csv").read_bytes() == (again.path / "metrics.csv").read_bytes()
    assert same_training(first, again)
    assert first.metrics()["length"].tolist() != other.metrics()["length"].tolist()


@pytest.mark.parametrize("agent", ["rh-ppo", "h-dqn"])
def test_an_extended_run_equals_one_that_was_never_stopped(agent):
    train("corridor", agent, seeds=2, episodes=60, out="extended")
    extended = train("corridor", agent, seeds=2, episodes=200, out="extended")
    assert same_training(extended, train("corridor", agent, seeds=2, episodes=200))


def test_a_host_run_resumes_with_all_but_its_episodes_in_flight():
    before = train(line_task(), steps=1000, out="run").metrics()
    run = train(line_task(), steps=3000, out="run")
    after = run.metrics()
    assert np.array_equal(after["length"][: len(before["length"])], before["length"])
    assert after["episode"].tolist() == list(range(1, run.summary.seeds[0].episodes + 1))
    assert 3000 <= run.summary.seeds[0].steps < 3600


def command(out, episodes):
    arguments = f"train corridor --episodes {episodes} --out {out} --json"
    saving = "--set run.checkpoint_seconds=0 --set run.evaluations=100"
    return [sys.executable, "-m", "subgoal", *arguments.split(), *saving.split()]


def start_and_wait_for_a_checkpoint(arguments, out, **keywords):
    def stamp():
        return checkpoint.find(Path(out)) and Path(out, "metrics.csv").stat().st_size

    before, process = stamp(), subprocess.Popen(arguments, stdout=subprocess.PIPE, **keywords)
    while stamp() == before and process.poll() is None:
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("kills", [2, slow(20)])
def test_killing_a_run_at_random_moments_loses_nothing(kills):
    rng, arguments = random.Random(0), command("killed", episodes=4000 * kills)
    for _ in range(kills):
        with start_and_wait_for_a_checkpoint(arguments, "killed") as process:
            time.sleep(rng.uniform(0, 0.1))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        subgoal.load("killed").metrics()
    subprocess.run(arguments, check=True)
    killed, whole = subgoal.load("killed"), train("corridor", episodes=4000 * kills)
    assert same_training(killed, whole)
    assert len(pd.read_csv("killed/metrics.csv")) == whole.summary.seeds[0].episodes


def test_ctrl_c_saves_says_how_to_resume_and_leaves_no_process():
    Path("script.py").write_text(
        "import gymnasium, subgoal\n"
        "task = subgoal.Task(lambda: gymnasium.make('CartPole-v1'))\n"
        "settings = {'run.workers': 2, 'run.checkpoint_seconds': 0}\n"
        "subgoal.train(task, 'ppo', steps=10**8, out='run', settings=settings)\n"
    )
    process = start_and_wait_for_a_checkpoint(
        [sys.executable, "script.py"], "run", stderr=subprocess.PIPE, start_new_session=True
    )
    workers = psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGINT)
    assert b"To resume, train the same again with --out run" in process.communicate()[1]
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)
    assert len(subgoal.load("run").metrics()["return"]) == len(pd.read_csv("run/metrics.csv")) > 0


def test_a_full_disk_is_a_clear_error_and_the_last_checkpoint_opens(monkeypatch):
    before = train("corridor", episodes=50, out="run").metrics()["return"]

    def fill_the_disk(tensors, path, metadata):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SubgoalError, match="No space left"):
        patch.setattr(checkpoint, "save_file", fill_the_disk)
        train("corridor", episodes=200, out="run")
    assert np.array_equal(subgoal.load("run").metrics()["return"], before)
    assert same_training(
        train("corridor", episodes=200, out="run"), train("corridor", episodes=200)
    )


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_checkpoint_is_a_clear_error_and_the_previous_one_opens(damage):
    first = train("corridor", episodes=50, out="run").summary.seeds[0].episodes
    path = train("corridor", episodes=200, out="run").path / checkpoint.LATEST
    content = path.read_bytes()
    half = len(content) // 2
    path.write_bytes(
        content[:half] + (b"\x01" * (len(content) - half) if damage == "overwritten" else b"")
    )
    with pytest.raises(SubgoalError, match=r"is damaged.*Delete it to fall back"):
        subgoal.load("run").policy()
    path.unlink()
    assert subgoal.load("run").evaluate(4)[0].episodes == first


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"meta.gamma": 0.5}}, "meta.gamma was 0.99, not 0.5"),
        ({"agent": "h-ppo"}, "agent was rh-ppo"),
        ({"seeds": 2}, r"seeds was \[0\]"),
        ({"task": line_task(goals=[Goal("other", "cell")])}, r"goals were \['middle'\]"),
        ({"task": "CartPole-v1"}, "holds another run"),
    ],
)
def test_resuming_as_something_else_is_refused_and_changes_nothing(changes, message):
    path = train(line_task(), steps=100, out="run").path
    before = {file: file.read_bytes() for file in path.iterdir()}
    with pytest.raises(UsageError, match=message):
        train(**{"task": line_task(), "steps": 900, "out": "run"} | changes)
    assert {file: file.read_bytes() for file in path.iterdir()} == before


def test_a_run_that_failed_before_its_first_checkpoint_can_be_mended_in_place():
    with pytest.raises(subgoal.TaskError, match="`controller` of goal 'broken' raised"):
        train(line_task(goals=[Goal("broken", "cell", controller=lambda *_: 1 / 0)]), out="run")
    assert train(line_task(), steps=100, out="run").spec.goal_names[0] == "middle"


def test_a_second_writer_and_a_folder_of_other_files_are_refused():
    Path("run").mkdir()
    with filelock.FileLock("run/.lock"), pytest.raises(UsageError, match="Another process"):
        train("corridor", out="run")
    Path("run/thesis.tex").write_text("years of work")
    with pytest.raises(UsageError, match="is not a run folder"):
        train("corridor", out="run")


def test_replay_that_cannot_fit_is_refused_with_its_size():
    settings = {"task.observation": "pixels", "controller.replay": 10**9}
    with pytest.raises(UsageError, match=r"needs [\d,.]+ GB of memory"):
        train("gridworld", "drqn", settings)
    assert not list(Path().iterdir())


def test_a_run_folder_is_data_and_opening_it_imports_nothing():
    run = train(line_task(goals=[Goal('<b>&",=1+1', "cell")]), steps=100)
    assert 'met/<b>&",=1+1' in pd.read_csv(run.path / "metrics.csv").columns
    manifest = json.loads((run.path / "run.json").read_text())
    (run.path / "run.json").write_text(json.dumps(manifest | {"source": "this:Zen-v0"}))
    with pytest.raises(UsageError, match="Name the task again"):
        subgoal.load(run.path).rollout()
    assert "this" not in sys.modules
    assert subgoal.load(run.path).policy().act(0, reached=[]) in (0, 1)
    with pytest.raises(UsageError, match="trained on another task"):
        subgoal.load(run.path, task=subgoal.Task(Line))
    (run.path / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(UsageError, match="Upgrade subgoal"):
        subgoal.load(run.path)


def test_a_callback_or_a_target_stops_a_seed_early():
    seen = []

    def stop_seed_1(status):
        seen.append(status)
        return status.seed == 1

    settings = {"run.evaluations": 10}
    run = train(
        "corridor", settings=settings, seeds=2, episodes=9000, callback=stop_seed_1, target=1
    )
    reached, stopped = run.summary.seeds
    assert [status.episodes for status in seen if status.seed == 1] == [stopped.episodes]
    assert (reached.mean_return, reached.episodes < 3000) == (1, True)
    assert (
        seen[-1].evaluation.mean_return
        == run.evaluations()["return"][run.evaluations()["seed"] == 0][-1]
        == 1
    )


def test_tensorboard_gets_the_returns():
    run = train("corridor", settings={"run.tensorboard": True, "run.evaluations": 2}, episodes=200)
    (events,) = (run.path / "tensorboard").iterdir()
    assert events.read_bytes().count(b"greedy_return/seed_0") == 2


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.slow
def test_a_trained_controller_serves_a_new_meta_controller(frozen):
    pretrained = train(line_task(), steps=3000)
    reuse = {"controller.start_from": str(pretrained.path), "controller.frozen": frozen}
    run = train(line_task(), settings=reuse, seed=5, steps=600)
    weights = [jax.tree.leaves(r.agent.eval_params(r.train_states())[0]) for r in (pretrained, run)]
    assert all(map(np.array_equal, *weights, strict=True)) == frozen
    assert run.metrics()["length"][:16].mean() < 5 < pretrained.metrics()["length"][:16].mean()
    smaller = {"controller.memory_size": 8, "controller.frozen": True}
    with pytest.raises(UsageError, match="does not fit"):
        train(line_task(), settings=reuse | smaller, steps=1)


@pytest.mark.slow
def test_a_frozen_controller_from_another_learner_is_the_one_that_is_evaluated():
    pretrained = train(line_task(), settings={"controller.learner": "actor-critic"}, steps=600)
    reuse = {"controller.start_from": str(pretrained.path), "controller.frozen": True}
    run = train(line_task(), settings=reuse, steps=300)
    given, used = (r.agent.eval_params(r.train_states())[0].heads.policy for r in (pretrained, run))
    assert given.output.weight.any()
    assert np.array_equal(given.output.weight, used.output.weight)


def test_a_run_that_reached_its_target_is_done():
    def steps(target):
        settings = {"run.evaluations": 10}
        run = train("corridor", settings=settings, episodes=4000, target=target, out="run")
        return run.summary.seeds[0].steps

    assert steps(1) == steps(1) < steps(2)


def test_files_follow_the_umask_and_what_a_kill_left_is_removed():
    usual = os.umask(0o027)
    try:
        path = train("corridor", episodes=50, out="run").path
    finally:
        os.umask(usual)
    assert {file.stat().st_mode & 0o777 for file in path.glob("[!.]*")} == {0o640}
    (left := path / ".partial-checkpoint.safetensors").mkdir()
    (left / ".tmpAbC").touch()
    train("corridor", episodes=50, out="run")
    assert not left.exists()


def test_a_resume_holds_no_checkpoint_open_since_windows_could_not_replace_it():
    def note(_):
        held.extend(file.path for file in psutil.Process().open_files())

    held, opened = [], train("corridor", episodes=50, out="run").policy()
    train("corridor", episodes=200, out="run", callback=note)
    assert opened
    assert {Path(file).name for file in held if "/run/" in file} == {".lock"}


def test_more_seeds_than_a_checkpoint_can_hold_are_refused_before_training(monkeypatch):
    monkeypatch.setattr("subgoal.runs.starting.free_bytes", lambda: 1e15)
    with pytest.raises(UsageError, match=r"at most [\d,]+ seeds"):
        train("corridor", seeds=9000)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_awkward_names_are_saved_and_opened():
    class Itemised(Line):
        def step(self, action):
            return *super().step(action)[:4], {"rewards": {1: 2.0, "a,b": 1.0}}

    task = line_task(Itemised, goals=[Goal("key\r", "cell")])
    train(task, steps=300, out="run")
    metrics = train(task, steps=900, out="run").metrics()
    assert np.array_equal(metrics["reward/1"], 2 * metrics["length"])
    assert "met/key\r" in metrics


def test_tensorboard_does_not_double_back_after_a_crash():
    def crash(status):
        if status.episodes >= 150:
            raise OSError

    settings = {"run.tensorboard": True, "run.evaluations": 4}
    with pytest.raises(OSError):
        train("corridor", settings=settings, episodes=200, out="run", callback=crash)
    run = train("corridor", settings=settings, episodes=200, out="run")
    events = b"".join(file.read_bytes() for file in Path("run/tensorboard").iterdir())
    assert events.count(b"greedy_return/seed_0") == len(run.evaluations()["return"])
