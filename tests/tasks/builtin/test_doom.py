"""The Doom corridor, against the running engine."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from command_line import command
from probes import train

import subgoal
from subgoal import TaskError

SMALL = {"task.size": 16, "task.visits": 1}


def engines(parent=None):
    return [p for p in psutil.Process(parent).children(recursive=True) if p.name() == "vizdoom"]


def litter():
    found = Path(tempfile.gettempdir()).glob("subgoal-doom-*"), Path("/dev/shm").glob("ViZDoom*")
    return {path for paths in found for path in paths}


def test_the_stored_frames_differ_and_are_the_live_engines_on_every_visit():
    stored, live = (subgoal.find_task("doom-corridor", {"live": flag}) for flag in (False, True))
    assert len({frame.tobytes() for frame in stored.env.frames}) == 7
    rng, visited = np.random.default_rng(0), set()
    with stored.make_env() as fast, live.make_env() as real:
        for seed in range(8):
            steps = [[fast.reset(seed=seed), real.reset(seed=seed)]]
            while len(steps) == 1 or not steps[-1][0][2]:
                action = rng.integers(2)
                steps.append([fast.step(action), real.step(action)])
            for (frame, *rest), (live_frame, *live_rest) in steps:
                assert frame.shape == (100, 100, 3)
                assert np.array_equal(frame, live_frame)
                assert rest == live_rest
                visited.add(rest[-1]["cell"])
    assert visited == set(range(7))
    assert (engines(), list(Path().iterdir())) == ([], [])


@pytest.mark.slow
def test_a_trained_policy_earns_the_same_in_the_live_engine():
    run = train("doom-corridor", settings=SMALL, episodes=300)
    (live,) = command(
        "eval", run.path, "--set", "task.live=true", "--episodes", 4, "--json"
    ).json()["seeds"]
    (stored,) = run.summary.seeds
    assert (live["return"], live["length"]) == (stored.mean_return, stored.length)
    assert (live["return"], engines()) == (1, [])
    assert "fixed in training" in command("eval", run.path, "--set", "meta.gamma=1").err


@pytest.mark.slow
def test_a_crashed_engine_is_a_clear_error_and_the_run_resumes():
    def crash(status):
        for engine in engines() if status.episodes > 8 else ():
            engine.kill()

    settings = SMALL | {"task.live": True, "run.checkpoint_seconds": 0, "run.evaluations": 4}
    settings |= {"run.workers": 0, "run.evaluation_episodes": 1}
    with pytest.raises(TaskError, match=r"The Doom engine crashed.*resume"):
        train("doom-corridor", "h-reinforce", settings, episodes=20, out="run", callback=crash)
    before = subgoal.load("run").metrics()["length"]
    after = train("doom-corridor", "h-reinforce", settings, episodes=20, out="run").metrics()[
        "length"
    ]
    assert 0 < len(before) < 20 <= len(after)
    assert np.array_equal(before, after[: len(before)])


def test_nothing_outlives_a_killed_program():
    program = (
        "from subgoal.tasks.builtin.doom_engine import ENGINE\n"
        "with ENGINE: print(ENGINE.look_from(2).cell, flush=True); input()"
    )
    before = litter()
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1) as parent:
        assert parent.stdout.readline() == b"2\n"
        started, made = psutil.Process(parent.pid).children(recursive=True), litter() - before
        assert engines(parent.pid)
        assert made
        parent.kill()
    _, alive = psutil.wait_procs(started, timeout=20, callback=None)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not made & litter()
    assert list(Path().iterdir()) == []
