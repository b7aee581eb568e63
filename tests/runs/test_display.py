"""How results look in a notebook."""

import base64
import re
from xml.etree import ElementTree

from probes import line_task, train
from studies import coins

import subgoal

NAME = '<b>&"$x$'


def pictures_in(html):
    return [
        ElementTree.fromstring(base64.b64decode(data))
        for data in re.findall(r'base64,([^"]+)', html)
    ]


def task():
    return line_task(goals=[subgoal.Goal(NAME, lambda cell, _: cell == 2)], name=NAME)


def test_a_run_shows_its_curve_and_results_and_an_unfinished_one_says_so():
    run = train(task(), steps=1000)
    html = run._repr_html_()
    assert (len(pictures_in(html)), html.count("<table>"), "<b>" in html) == (1, 2, False)
    assert f"<td>{run.summary.seeds[0].steps:,}</td>" in html
    (run.path / "summary.json").unlink()
    assert "has not finished" in run._repr_html_()


def test_a_check_shows_its_goals():
    html = subgoal.check(task(), actions=[1, 1, 1, 1])._repr_html_()
    assert (len(pictures_in(html)), html.count("<table>"), "<b>" in html) == (1, 3, False)
    assert "<td>2</td><td>&lt;b&gt;&amp;" in html


def test_a_study_shows_its_results_and_curves_and_no_styles():
    html = subgoal.study(coins.design("fair"), workers=0)._repr_html_()
    assert (len(pictures_in(html)), html.count("<table>"), "<style" in html) == (2, 1, False)
