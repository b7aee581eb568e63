"""The library leaves the user's process as it was, and takes no harm from how that is set up."""

import gc
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax
import matplotlib
import pytest
from probes import line_task, train

import subgoal


def test_training_and_loading_change_no_setting_of_the_process(monkeypatch):
    def settings():
        collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
        libraries = dict(jax.config.values), matplotlib.rcParams.copy()
        return collector, libraries, dict(os.environ), signal.getsignal(signal.SIGINT)

    before, during = settings(), []
    monkeypatch.setattr("subgoal.processes.keep_scratch_memory", None)
    run = train("corridor", episodes=50, callback=lambda _: during.append(settings()[:3]))
    subgoal.load(run.path).rollout()
    assert (settings(), during[-1]) == (before, before[:3])


@pytest.mark.slow
def test_the_users_settings_of_jax_and_matplotlib_change_nothing():
    usual = train("corridor", episodes=50)
    jax.clear_caches()
    with (
        jax.default_prng_impl("rbg"),
        jax.numpy_rank_promotion("raise"),
        matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 10}),
    ):
        run = train("corridor", episodes=50)
        assert subgoal.report(run.path).exists()
    for name in ("metrics.csv", "curve.png"):
        assert (run.path / name).read_bytes() == (usual.path / name).read_bytes()


def test_workers_leave_the_gpu_to_the_trainer():
    parent = os.getpid()

    def facts(env):
        assert os.getpid() == parent or os.environ["JAX_PLATFORMS"] == "cpu"
        return {"cell": env.cell}

    assert train(line_task(facts=facts), settings={"run.workers": 1}, steps=100).summary.seeds


def test_a_built_in_task_can_be_watched_by_a_human(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with gym.make("subgoal/Corridor-v0", render_mode="human") as env:
        env.reset()
        env.step(0)
        assert env.window is not None


def test_piped_results_survive_an_engine_that_prints_from_c_and_a_narrow_encoding():
    Path("mine.py").write_text(
        "import ctypes, subgoal\n"
        "def noisy(seen, _):\n"
        "    return ctypes.CDLL(None).puts(b'engine') and seen[2] > 0\n"
        "task = subgoal.Task('CartPole-v1', [subgoal.Goal('→', noisy)])\n",
        encoding="utf-8",
    )

    def printed(arguments):
        narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
        start = [sys.executable, "-m", "subgoal", *arguments.split()]
        return subprocess.run(start, env=narrow, capture_output=True, check=True).stdout.decode()

    result = json.loads(printed("train mine.py --steps 100 --out run --json"))
    assert result["seeds"][0]["goals"][0]["goal"] == "→"
    assert "→" in printed("eval run --task mine.py --episodes 2")
