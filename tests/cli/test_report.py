from pathlib import Path

import pandas as pd
from command_line import command

import subgoal


def test_a_runs_report_has_its_result_its_goals_and_its_machine():
    run = subgoal.train("corridor", "h-reinforce", episodes=20, out="run")
    page = Path(command("report", "run", "--json").json()["report"])
    assert "as a machine with 1 node" in page.read_text()
    assert pd.read_csv("run/tables/results.csv")["mean"][0] == run.summary.seeds[0].mean_return
    assert pd.read_csv("run/tables/goals.csv")["goal"].tolist() == [f"g{i}" for i in range(7)]


def test_a_folder_with_neither_run_nor_study_is_refused():
    result = command("report", ".")
    assert result.status == 2
    assert "neither a run nor a study" in result.err
