"""Longer checks, run with `-m slow`. The studies in `benchmarks` hold the rest."""

import statistics
import subprocess
import sys

import pytest
from probes import ROOT

import subgoal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "task", ["corridor", "stochastic-corridor", "doom-corridor", "landmark-grid"]
)
def test_the_default_agent_is_exactly_optimal_on_ten_seeds(task):
    run, optimum = subgoal.train(task, seeds=10), subgoal.solve(task).optimal
    for seed in run.seeds:
        assert subgoal.explain(run, seed=seed).exact_return == pytest.approx(optimum, abs=1e-6)


def test_rh_reinforce_is_optimal_on_nine_of_ten_seeds():
    seeds = subgoal.train("corridor", "rh-reinforce", seeds=10, episodes=2000).summary.seeds
    assert sum(seed.mean_return == 1 for seed in seeds) >= 9


@pytest.mark.parametrize("agent", ["h-ppo", "h-reinforce", "h-dqn"])
@pytest.mark.parametrize("task", ["corridor", "stochastic-corridor", "landmark-grid"])
def test_no_agent_without_memory_beats_the_best_such_policy(task, agent):
    run = subgoal.train(task, agent, episodes=1500)
    (result,) = run.summary.seeds
    assert result.interval[0] <= subgoal.solve(task).memoryless + 1e-6
    # Memory that leaked would show as one state that is followed by two goals.
    assert subgoal.find_clash(subgoal.explain(run).trajectories) is None


@pytest.mark.parametrize("agent", ["default", "rh-reinforce"])
def test_the_corridor_is_solved_with_a_learned_controller(agent):
    run = subgoal.train("corridor", agent, seeds=3, settings={"controller.kind": "learned"})
    assert [seed.mean_return for seed in run.summary.seeds] == [1, 1, 1]


@pytest.mark.parametrize("name", ["mid_option_cue", "goals_stop_short", "unreachable_goal"])
def test_awkward_goals_do_not_stop_the_default_agent(name):
    run = subgoal.train(f"{ROOT}/benchmarks/awkward_goals.py:{name}", seeds=5)
    assert statistics.median(seed.success for seed in run.summary.seeds) >= 0.9


def test_the_default_agent_opens_a_door_in_montezumas_revenge():
    assert subgoal.train("montezuma").summary.seeds[0].success >= 0.8


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_from_another_folder(source, tmp_path):
    def python(*arguments, executable=sys.executable):
        return subprocess.run(
            [executable, "-m", *arguments], check=True, capture_output=True
        ).stdout

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        python("build", "--wheel", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    python("venv", "fresh")
    python("pip", "install", package, executable="fresh/bin/python")
    assert b"g6 > " in python("subgoal", "train", "corridor", executable="fresh/bin/python")
    assert b"hdrqn-v1" in python("subgoal", "list", "comparison", executable="fresh/bin/python")
