import csv
import io
import math

import pytest
from hypothesis import given, strategies as st

from subgoal.runs.document import Document, Interval, Table, show, write_document


def read_back(header, rows):
    return list(csv.reader(io.StringIO(Table("t", "", header, rows).as_csv(), newline="")))


def test_an_interval_becomes_three_columns_and_an_empty_column_none():
    rows = [("a", Interval(-1.5, -2.0, math.nan), None), ("b", None, None)]
    assert read_back(("name", "mean", "unused"), rows) == [
        ["name", "mean", "mean low", "mean high"],
        ["a", "-1.5", "-2", ""],
        ["b", "", "", ""],
    ]


@given(st.text('=+-@\t\r\n",a ', min_size=1))
def test_text_survives_csv_and_is_never_a_formula(text):
    (_, (stored,)) = read_back(["name"], [[text]])
    assert stored.removeprefix("'") == text
    assert stored[0] not in "=+-@\t\r"


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.12345, "0.123"), (-1e-9, "0"), (12345.6, "12,346"), (math.inf, "never"), (math.nan, "-")],
)
def test_numbers_are_shown_for_reading(value, text):
    assert show(value) == text


def test_a_table_that_has_become_empty_leaves_neither_heading_nor_file(tmp_path):
    for rows in ([["oops"]], []):
        sections = {"Failed": [Table("failures", "", ["error"], rows)]}
        write_document(Document("title", [], sections), tmp_path / "page.html")
        assert (tmp_path / "tables/failures.csv").exists() == bool(rows)
        assert ("Failed" in (tmp_path / "page.html").read_text()) == bool(rows)
