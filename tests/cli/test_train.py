import subprocess
import sys
from pathlib import Path

import pytest
from command_line import command
from PIL import Image


def test_the_corridor_is_solved_on_ten_seeds_within_its_default_budget():
    seeds = command("train", "corridor", "--seeds", 10, "--out", "run", "--json").json()["seeds"]
    assert [(s["seed"], s["return"], s["success"]) for s in seeds] == [(n, 1, 1) for n in range(10)]
    assert all(1000 <= seed["episodes"] < 1100 for seed in seeds)
    again = command("eval", "run", "--episodes", 20, "--json").json()["seeds"]
    assert [(s["steps"], s["return"], s["evaluated"]) for s in again] == [
        (s["steps"], 1, 20) for s in seeds
    ]


def test_training_ends_with_a_table_the_goals_in_order_and_a_curve():
    Path("config.toml").write_text("[task]\nvisits = 1\n")
    result = command("train", "corridor", "--config", "config.toml", "--set", "meta.entropy=0.02")
    assert "1,000/1,000 episodes, return" in result.err
    assert "g6 > " in result.out.partition("Goals of one episode")[2]
    assert "visits = 1" in Path("runs/corridor-rh-ppo/settings.toml").read_text()
    assert Image.open("runs/corridor-rh-ppo/curve.png").width > 500


def test_a_task_file_trains_and_its_prints_and_names_stay_text():
    Path("mine.py").write_text(
        "import subgoal\nprint('hello')\n"
        "goal = subgoal.Goal('[red]:smile:', lambda seen, _: print('noise') or seen[2] > 0)\n"
        "task = subgoal.Task('CartPole-v1', [goal])\n"
    )
    arguments = "train", "mine.py:task", "--steps", 100, "--set", "run.evaluation_episodes=4"
    assert command(*arguments, "--out", "run", "--json").json()["seeds"][0]["success"] is None
    assert "[red]:smile:" in command("eval", "run", "--task", "mine.py", "--episodes", 4).out
    assert "--task file.py:name" in command("eval", "run").err


def test_a_goal_with_a_comma_in_its_name_can_be_ordered():
    Path("mine.py").write_text(
        "import subgoal\nfrom probes import line_task\n"
        "task = line_task(goals=[subgoal.Goal('go, then stop', 'cell')])\n"
    )
    command("train", "mine.py", "--agent", "rh-ppo", "--steps", 100, "--out", "run")
    ordered = command("eval", "run", "--task", "mine.py", "--order", "go, then stop", "--json")
    assert ordered.json()["seeds"][0]["goals"][0]["chosen"] >= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train coridor", "Did you mean 'corridor'"),
        ("train corridor --agent rh-pop", "Did you mean 'rh-ppo'"),
        ("train corridor --set task.visit=1", "Did you mean 'task.visits'"),
        ("train corridor --set task.slip=2", "at least 0 and below 1"),
        ("train corridor --set meta.gamma", "Write KEY=VALUE"),
        ("train corridor --set meta.memory=“gru”", "has a curly quote"),
        ("train corridor --steps 0", "steps cannot be 0"),
        ("train corridor --seeds -1", "seeds cannot be -1"),
        ("train corridor --steps 5 --episodes 5", "not both"),
        ("train corridor --config nowhere.toml", "Cannot read nowhere.toml"),
        ("train corridor --config broken.py", "not valid TOML"),
        ("train broken.py:task", "failed to import: ModuleNotFoundError"),
        ("train missing.py:task", "no task file"),
        ("eval nowhere", "not a run folder"),
        ("check corridor --actions 1,x", "Write them like"),
        ("list corridr", "Did you mean 'corridor'"),
    ],
)
def test_a_mistake_gives_status_2_and_its_mend_and_writes_nothing(arguments, message):
    Path("broken.py").write_text("import nothing_of_the_kind")
    result = command(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert list(Path().iterdir()) == [Path("broken.py")]


@pytest.mark.parametrize("arguments", ["--help", "list", "list gridworld"])
def test_help_and_lists_import_no_jax(arguments):
    start = [sys.executable, "-X", "importtime", "-m", "subgoal", *arguments.split()]
    result = subprocess.run(start, capture_output=True, text=True, check=True)
    assert result.stdout
    assert " jax" not in result.stderr
