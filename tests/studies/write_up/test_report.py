import re
from xml.etree import ElementTree

import pandas as pd
from PIL import Image
from studies import made_up

from subgoal.studies.write_up.conclusion import conclude
from subgoal.studies.write_up.report import write_report

NASTY = '<b>&"$\\x{$'


def by_name(place, seed):
    return {"good": 1.0, "poor": 0.25}[place["agent"]] + seed / 100


def test_the_conclusion_names_whichever_agent_the_data_favour(tmp_path):
    agents = ["good", "poor"]
    (sentence,) = conclude(made_up.study(tmp_path, by_name, agents=agents))
    assert re.match(r"On maze: good has the best .* 1\.02 .* better than poor\.", sentence)
    (sentence,) = conclude(made_up.study(tmp_path, lambda *each: -by_name(*each), agents=agents))
    assert "poor has the best" in sentence
    (sentence,) = conclude(made_up.study(tmp_path, by_name, agents=agents, seeds=4))
    assert "undecided" in sentence


def test_the_page_stands_alone_with_its_conclusion_first_and_its_files_beside_it(tmp_path):
    study = made_up.study(tmp_path, by_name, agents=["poor", "good"], threshold=0.5)
    page = write_report(study).read_text()
    assert re.findall("<h2>(.*)</h2>", page)[:3] == ["Conclusion", "Curves", "Results"]
    assert all(address.startswith("data:") for address in re.findall('(?:src|href)="(.*?)"', page))
    results = pd.read_csv(tmp_path / "tables/results.csv", index_col="agent")
    assert results["mean"].to_dict() == {"good": 1.02, "poor": 0.27}
    assert (results["mean low"] < results["mean"]).all()
    speed = pd.read_csv(tmp_path / "tables/speed.csv", index_col="agent")
    assert speed["got there"].to_dict() == {"good": 5, "poor": 0}
    with Image.open(tmp_path / "figures/training-return.png") as picture:
        assert picture.width > 1000


def test_names_stay_text_on_the_page_in_pictures_and_in_tables(tmp_path):
    study = made_up.study(tmp_path, lambda *_: 1, "=1+1", title=NASTY, tasks=[NASTY], agents=["_a"])
    page = write_report(study).read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;&amp;" in page
    assert ElementTree.parse(tmp_path / "figures/greedy-return.svg").getroot().tag.endswith("svg")
    goals = pd.read_csv(tmp_path / "tables/goals.csv")
    assert (goals["task"][0], goals["goal"][0]) == (NASTY, "'=1+1")


def test_a_large_study_shows_its_best_cells_and_keeps_all_in_csv(tmp_path):
    vary = {"controller.epochs": list(range(100))}
    study = made_up.study(tmp_path, lambda place, _: place["controller.epochs"], vary=vary, seeds=2)
    page = write_report(study).read_text()
    assert "The first 24 of 100 rows" in page
    assert "92 more cells" in page
    assert pd.read_csv(tmp_path / "tables/results.csv")["mean"].tolist() == list(range(99, -1, -1))


def test_a_large_grid_says_what_each_setting_does(tmp_path):
    vary = {"a.tens": [10, 20], "a.ones": list(range(15))}
    study = made_up.study(tmp_path, lambda at, _: at["a.tens"] + at["a.ones"], vary=vary, seeds=1)
    write_report(study)
    effects = pd.read_csv(tmp_path / "tables/effects.csv", index_col=["varied", "value"])
    assert effects.loc["a.tens", "average"].to_dict() == {10: 17, 20: 27}
    assert effects.loc["a.ones", "highest"].tolist() == list(range(20, 35))
