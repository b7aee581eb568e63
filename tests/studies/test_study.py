import shutil

import pandas as pd
import pytest
from studies import coins

import subgoal
from subgoal.studies import jobs
from subgoal.studies.findings import sole_study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return subgoal.study(coins.design("fair"), tmp_path_factory.mktemp("study"), workers=0)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.path, tmp_path / "copy")


@pytest.fixture
def jobs_done(monkeypatch):
    done = []
    monkeypatch.setattr(
        "subgoal.studies.local.work", lambda job: done.append(list(job.seeds)) or jobs.work(job)
    )
    return done


def test_a_cell_holds_what_train_gives_for_the_same_seed(trained):
    alone = subgoal.train(coins.fair, "ppo", seed=1, steps=480, settings=coins.SMALL)
    (cell,) = trained.cells
    assert cell.seeds[1].result == alone.summary.seeds[0]
    episodes = pd.read_csv(alone.path / "metrics.csv")
    last_tenth = episodes[episodes["steps"] > 432]["return"].mean()
    assert cell.scores("return", "last tenth")[1] == pytest.approx(last_tenth)


def test_a_finished_study_trains_nothing_again_even_after_it_is_moved(trained, copy, jobs_done):
    again = subgoal.study(coins.design("fair"), copy, workers=0)
    assert jobs_done == []
    assert coins.numbers(again) == coins.numbers(subgoal.load_study(copy)) == coins.numbers(trained)


def test_more_seeds_train_only_the_new_ones(trained, copy, jobs_done):
    more = subgoal.study(coins.design("fair"), copy, seeds=3, workers=0)
    assert jobs_done == [[2]]
    assert coins.numbers(more)[0][:2] == coins.numbers(trained)[0]


def test_a_larger_budget_extends_the_runs_and_a_smaller_one_is_refused(copy):
    longer = subgoal.study(coins.design("fair"), copy, steps=560, workers=0)
    assert [seed.result.steps for seed in longer.cells[0].seeds] == [560, 560]
    with pytest.raises(subgoal.UsageError, match="trained for 560 steps"):
        subgoal.study(coins.design("fair"), copy)


def test_other_settings_never_reuse_old_runs(copy, jobs_done):
    subgoal.study(coins.design("fair"), copy, settings={"controller.gamma": 0.5}, workers=0)
    assert jobs_done == [[0, 1]]


def test_a_second_study_in_one_folder_is_refused(copy):
    with sole_study(copy), pytest.raises(subgoal.UsageError, match="Another study is running"):
        subgoal.study(coins.design("fair"), copy)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(subgoal.UsageError, match="not a study's folder"):
        subgoal.study(coins.design("fair"), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agents": ["ppo", "rh-pop"]}, "'rh-pop'. Did you mean 'rh-ppo'"),
        ({"vary": {"controller.gamma": [0.5, 2]}}, "controller.gamma cannot be 2"),
        ({"vary": {"meta.gamma": [0.5]}}, r"meta.gamma has no effect.*\[\[when\]\]"),
        ({"full": {"settings": {"controller.gama": 1}}}, "controller.gama"),
        ({"metric": "success"}, "metric on .* 'success'"),
        ({"metric": "length"}, "greedy evaluation records only"),
        ({"claims": [{"claim": "c", "of": {"agent": "dqn"}, "than": 0}]}, r"claims\[0\].of.agent"),
    ],
)
def test_the_whole_study_is_checked_before_anything_is_written(tmp_path, keys, message):
    with pytest.raises(subgoal.UsageError, match=message):
        subgoal.study(coins.design("fair", **keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_workers_survive_failures_and_crashes_and_agree_with_one_process(trained, tmp_path):
    design = coins.design("broken", coins.dies_once(tmp_path / "died"), "fair")
    study = subgoal.study(design, tmp_path / "out", workers=1)
    (failure,) = study.failures
    assert failure.seeds == [0, 1]
    assert "the coin rolled away" in failure.error
    assert "the coin rolled away" in study.report.read_text()
    assert (tmp_path / "died").exists()
    assert coins.numbers(study) == [[], *coins.numbers(trained) * 2]
