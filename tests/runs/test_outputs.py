"""No command replaces a file that it did not write."""

import shutil
from pathlib import Path

import pytest
from command_line import command
from probes import ROOT, slow, train

OWN = b'{"format": 1, "years": "of work"}'
GRAMMAR = ROOT / "examples/twice.trajectories"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train("corridor", out=tmp_path_factory.mktemp("run")).path


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("theirs/run.json", "train corridor --out theirs"),
        ("theirs/metrics.csv", "train corridor --out theirs"),
        ("theirs/.lock", "train corridor --out theirs"),
        ("notes.txt", "train corridor --out notes.txt"),
        ("theirs/study.json", "compare corridor --out theirs"),
        ("theirs/study.json", "report theirs"),
        ("run/report.html", "report run"),
        ("run/machine.svg", "explain run --episodes 3"),
        ("run/episode.gif", "watch run"),
        ("notes.docx", "watch run --out notes.docx"),
        ("notes.txt", f"grammar {GRAMMAR} --out notes.txt"),
        ("goals.toml", "discover corridor --out goals.toml"),
    ],
)
def test_a_users_file_is_refused_and_left_as_it_is(trained, file, arguments):
    shutil.copytree(trained, "run")
    Path("theirs").mkdir()
    Path(file).write_bytes(OWN)
    result = command(*arguments.split())
    assert result.status == 2
    assert Path(file).parts[0] in result.err
    assert Path(file).read_bytes() == OWN


def test_a_grammar_is_not_written_over_its_source():
    shutil.copy(GRAMMAR, "mine.txt")
    assert command("grammar", "mine.txt", "--out", "mine.txt").status == 2
    assert Path("mine.txt").read_bytes() == GRAMMAR.read_bytes()


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        slow("run/report.html", "report run"),
        ("run/machine.grammar", "explain run --episodes 3"),
        ("found.grammar", f"grammar {GRAMMAR} --out found.grammar"),
    ],
)
def test_a_command_replaces_its_own_file_until_the_user_edits_it(trained, file, arguments):
    shutil.copytree(trained, "run")
    assert [command(*arguments.split()).status for _ in range(2)] == [0, 0]
    Path(file).write_bytes(edited := Path(file).read_bytes() + b"# Mine.\n")
    assert command(*arguments.split()).status == 2
    assert Path(file).read_bytes() == edited


def test_training_goes_on_around_a_users_picture(trained):
    shutil.copytree(trained, "run")
    Path("run/curve.png").write_bytes(OWN)
    assert train("corridor", episodes=1200, out="run").summary.seeds[0].episodes >= 1200
    assert Path("run/curve.png").read_bytes() == OWN
