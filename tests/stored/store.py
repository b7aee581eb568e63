"""Stores a release's runs as test data. With that release installed: python store.py FOLDER"""

import json
import sys
from pathlib import Path

import cases

import subgoal


def record(run):
    tables = {name: getattr(run, name)() for name in ("metrics", "evaluations", "timing")}
    columns = {name: {key: table[key].tolist() for key in table} for name, table in tables.items()}
    return {"actions": cases.greedy_actions(run), "tables": columns}


folder = Path(sys.argv[1])
expected = {name: record(cases.train(name, folder / name)) for name in cases.RUNS}
study = subgoal.study(cases.STUDY, folder / "study", workers=0)
expected["study"] = [result.scores().tolist() for result in study.cells]
(folder / "expected.json").write_text(json.dumps(expected))
