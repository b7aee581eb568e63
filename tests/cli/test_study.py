import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import tomli_w
from command_line import command
from studies import coins

COMMAND = [sys.executable, "-m", "subgoal", "study", "plans/study.toml", "--out", "out"]


def write_study(*tasks, **keys):
    """As Notepad saves it, beside its task file and away from the working folder."""
    Path("plans").mkdir(exist_ok=True)
    shutil.copy(coins.FILE, "plans/mine.py")
    text = tomli_w.dumps(coins.design(**keys) | {"tasks": list(tasks)})
    Path("plans/study.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")


def test_json_has_every_cell_and_a_failed_run_gives_status_one():
    claims = [{"claim": "It earns", "of": {"task": "mine.py:fair"}, "than": 0}]
    write_study("mine.py:broken", "mine.py:fair", claims=claims)
    result = command(*COMMAND[3:], "--workers", "0", "--json")
    found = json.loads(result.out)
    assert result.status == 1
    assert "the coin rolled away" in result.err
    broken, fair = found["cells"]
    assert (fair["task"], fair["agent"], broken["seeds"]) == ("mine.py:fair", "ppo", [])
    assert fair["settings"]["training.envs"] == 2
    assert [(seed["seed"], seed["steps"]) for seed in fair["seeds"]] == [(0, 480), (1, 480)]
    assert fair["seeds"][0].keys() >= {"episodes", "return", "success"}
    assert [(each["claim"], each["verdict"]) for each in found["claims"]] == [
        ("It earns", "undecided")
    ]
    assert Path(found["report"]).is_file()


@pytest.mark.parametrize(
    ("words", "ray"),
    [
        ("s.toml", False),
        ("s.toml --ray", True),
        ("--ray s.toml", True),
        ("s.toml --ray --json", True),
        ("s.toml --ray auto", "auto"),
        ("--ray head:6379 s.toml", "head:6379"),
    ],
)
def test_ray_may_be_given_with_or_without_an_address(monkeypatch, words, ray):
    given = {}
    monkeypatch.setitem(
        vars(sys.modules["subgoal"]), "study", lambda *_, **keys: given.update(keys)
    )
    monkeypatch.setattr("subgoal.cli.study.print_study", lambda *_: None)
    assert command("study", *words.split()).status == 0
    assert given["ray"] == ray


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_study_that_is_stopped(ending):
    write_study("mine.py:announcing", steps=10**9, seeds=1)
    with subprocess.Popen(COMMAND, stderr=subprocess.PIPE, text=True) as study:
        try:
            while not Path("under-way").exists():
                assert study.poll() is None
                time.sleep(0.05)
            assert psutil.Process(study.pid).children()
        finally:
            study.send_signal(ending)
        # Workers share this pipe, so it closes only when the last of them has ended.
        _, said = study.communicate(timeout=120)
    assert "Traceback" not in said
    if ending == signal.SIGINT:
        assert "To resume the study" in said
        assert list(Path("out").glob("runs/*/*/checkpoint.safetensors"))


@pytest.mark.slow
def test_seeds_spread_over_several_devices():
    """Each worker notes the devices of its seeds, through the task file that it runs."""
    Path("plans").mkdir()
    Path("plans/study.toml").write_text(
        'tasks = ["spy.py:task"]\nagents = ["h-reinforce"]\nseeds = 2\nepisodes = 10\n'
        "settings.run = { evaluations = 0, evaluation_episodes = 1 }"
    )
    Path("plans/spy.py").write_text(
        "import pathlib, subgoal\n"
        "from subgoal.training.compiled import CompiledGroup\n"
        "start = CompiledGroup.__init__\n"
        "def spy(self, driver, states, device):\n"
        "    pathlib.Path(f'device-{device.id}').touch()\n"
        "    start(self, driver, states, device)\n"
        "CompiledGroup.__init__ = spy\n"
        "task = subgoal.find_task('corridor')\n"
    )
    devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    subprocess.run(COMMAND, env=os.environ | devices, check=True)
    assert sorted(path.name for path in Path().glob("device-*")) == ["device-0", "device-1"]
