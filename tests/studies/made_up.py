"""Studies whose episodes are given, not trained, so that every figure is known beforehand."""

from types import SimpleNamespace

import numpy as np

from subgoal.studies.cells import expand
from subgoal.studies.design import Layer, named_layers, read_design
from subgoal.studies.digest import Request, make_digest
from subgoal.studies.findings import Study, StudyRecord
from subgoal.studies.scores import CellResult
from subgoal.training.evaluation import Evaluation, GoalDiagnosis

MOVES = 3
"""In every episode. Each move takes a second."""


def digest(returns, unit="episodes", goal="key"):
    """`returns` has a row for each seed. Every tenth of the way, greedy play earns the same."""
    returns = np.asarray(returns, float)
    seeds, episodes = returns.shape

    def table(numbers, **columns):
        numbered = np.tile(numbers, seeds)
        counts = {"episodes": numbered, "steps": MOVES * numbered}
        return {"seed": np.repeat(range(seeds), len(numbers)), **counts, **columns}

    tenths = np.arange(1, 11) * episodes // 10
    goals = [GoalDiagnosis(goal, 1, 1.0, 1.0, 0.0, 0.0, 0.0, 3.0, 1.0, 0.0, 1.0)]
    fixed = {
        "interval": None,
        "success": None,
        "length": MOVES,
        "evaluated": 1,
        "capped": 0,
        "goals": goals,
    }
    results = [
        Evaluation(mean_return=float(row[-1]), **fixed).of_seed(seed, MOVES * episodes, episodes)
        for seed, row in enumerate(returns)
    ]
    logged = {"return": returns.ravel(), "length": returns.ravel()}
    run = SimpleNamespace(
        summary=SimpleNamespace(seeds=results, seconds=1.0),
        metrics=lambda _: table(np.arange(episodes) + 1, **logged),
        evaluations=lambda: table(tenths, **{"return": returns[:, tenths - 1].ravel()}),
        timing=lambda: table([0, episodes], seconds=np.tile([0, MOVES * episodes], seeds)),
        learning_metrics=lambda: table(np.arange(0), level=np.arange(0)),
        parameters=7,
        manifest=SimpleNamespace(versions={"subgoal": "0.0"}),
    )
    budget = episodes * (MOVES if unit == "steps" else 1)
    return make_digest(run, Request(unit, budget, ["return", "length"], {}))


def cells(scale="default", overrides=None, **keys):
    design = read_design({"tasks": ["maze"]} | keys)
    return expand(design, named_layers(design, scale), overrides or Layer())


def study(path, score, goal="key", **keys):
    """`score(place, seed)` is what a seed earns: one number, or one for each of 20 episodes."""
    keys = {"tasks": ["maze"], "episodes": 20} | keys
    results = []
    for number, cell in enumerate(cells(**keys)):
        cell.folder, cell.resolved = str(number), {"goals.hierarchy": True, "run.evaluations": 10}
        returns = [np.broadcast_to(score(cell.place, seed), 20) for seed in cell.seed_range]
        results.append(CellResult(cell, {path / cell.folder: digest(returns, goal=goal)}))
    record = StudyRecord(design=read_design(keys), cells=[result.cell for result in results])
    return Study(path, record, results)
