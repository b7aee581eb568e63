"""A run's tables, after a spreadsheet or an editor has saved them."""

import csv
import io
import shutil

import pandas as pd
import pytest
from probes import train

import subgoal
from subgoal import UsageError

TABLES = ("metrics.csv", "evaluations.csv", "timing.csv")


def corridor(episodes, out):
    return train("corridor", settings={"run.evaluations": 2}, episodes=episodes, out=out)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A run, and what it becomes when it is extended."""
    folder = tmp_path_factory.mktemp("runs")
    first = corridor(100, folder / "first")
    return first, corridor(300, shutil.copytree(first.path, folder / "extended"))


def saved_again(run, change, names=TABLES):
    copy = shutil.copytree(run.path, run.path.cwd() / "copy")
    for path in map(copy.joinpath, names):
        changed = change(path.read_text())
        path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())
    return copy


def quoted(text):
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(csv.reader(text.splitlines()))
    return out.getvalue()


def through_pandas(text, change=lambda table: table, **keywords):
    return change(pd.read_csv(io.StringIO(text))).to_csv(**{"index": False} | keywords)


HARMLESS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last line end": str.rstrip,
    "blank rows": lambda text: f"{text},,,\n\n",
    "empty column": lambda text: text.replace("\n", ",\n"),
    "quoted": quoted,
    "pandas": through_pandas,
}
HARMFUL = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "the column 'notes'": lambda text: through_pandas(text, lambda t: t.assign(notes="good")),
    "lost the column 'length'": lambda text: through_pandas(
        text, lambda t: t.drop(columns="length")
    ),
    "sorted or edited": lambda text: through_pandas(text, lambda table: table[::-1]),
    "rounded": lambda text: through_pandas(text, lambda table: table.round(1)),
    "has lost rows": lambda text: "".join(text.splitlines(True)[:20]),
    "not one of the run's rows: 'mean": lambda text: f"{text}mean,0.5\n",
    "does not start with its header": lambda text: "",
    "UTF-8": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("how", HARMLESS)
def test_it_reads_and_resumes_the_same(runs, how):
    first, extended = runs
    copy = subgoal.load(saved_again(first, HARMLESS[how]))
    for table in ("metrics", "evaluations", "timing"):
        assert pd.DataFrame(getattr(copy, table)()).equals(pd.DataFrame(getattr(first, table)()))
    corridor(300, copy.path)
    for name in TABLES[:2]:
        assert (copy.path / name).read_bytes() == (extended.path / name).read_bytes()


@pytest.mark.parametrize("cause", HARMFUL)
def test_or_else_the_cause_is_named_and_nothing_is_cut(runs, cause):
    copy = saved_again(runs[0], HARMFUL[cause], TABLES[:1])
    before = {path: path.read_bytes() for path in copy.iterdir()}
    for use in (
        subgoal.load(copy).metrics,
        lambda: corridor(300, copy),
        lambda: subgoal.report(copy),
    ):
        with pytest.raises(UsageError, match=rf"metrics\.csv.*{cause}"):
            use()
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


@pytest.mark.parametrize("name", [*TABLES, "summary.json"])
def test_a_missing_file_is_named(runs, name):
    copy = saved_again(runs[0], None, ())
    (copy / name).unlink()
    with pytest.raises(UsageError, match=name):
        subgoal.report(copy)
