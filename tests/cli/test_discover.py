import tomllib
from pathlib import Path

import pytest
from command_line import command

FAR_END = "[[goal]]\nname = 'far end'\nreached = { observation = 8 }"


def test_the_json_holds_what_the_file_does():
    result = command("discover", "Taxi-v4", "--steps", 3000, "--out", "taxi.toml", "--json").json()
    assert result["goals"] == tomllib.loads(Path(result["file"]).read_text())["goal"]
    assert result["steps"] == 3000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["discover", "Taxi-v4", "--steps", 0], "steps cannot be 0"),
        (["discover", "Taxi-v4", "--set", "meta.gamma=0.5"], "meta.gamma has no effect"),
        (["discover", "Taxi-v4", "--out", "."], "Choose another --out"),
        (["train", "Taxi-v4", "--goals", "missing.toml"], "Cannot read missing.toml"),
        (["check", "corridor", "--goals", "far.toml"], "Give an index from 0 to 6"),
    ],
)
def test_a_mistake_exits_with_its_cause(arguments, message):
    Path("far.toml").write_text(FAR_END)
    result = command(*arguments)
    assert result.status == 2 and message in result.err


def test_compare_tests_hierarchy_with_the_files_goals(monkeypatch):
    prepared = []
    monkeypatch.setattr("subgoal.studies.compare.run_study", lambda plan, *_: prepared.append(plan))
    monkeypatch.setattr("subgoal.cli.study.print_study", lambda *_: None)
    Path("far.toml").write_text(FAR_END)
    command("compare", "corridor", "--set", "task.length=9", "--goals", "far.toml")
    assert "Goal far end reads only the observation." in prepared[0].design.notes
