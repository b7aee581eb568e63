"""A report as data, and how it is written: one HTML page, with its figures and tables beside it."""

import base64
import csv
import io
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2

from subgoal.runs.outputs import save_outputs

FIGURES, TABLES = "figures", "tables"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Interval(NamedTuple):
    """One entry on the page, and three columns in CSV."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file, which has every row."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    most_shown: int = 40
    folded: bool = False

    @property
    def columns(self) -> list[int]:
        """Those that say anything."""
        return [
            index
            for index in range(len(self.header))
            if any(row[index] is not None for row in self.rows)
        ]

    @property
    def numeric_columns(self) -> list[int]:
        return [
            index
            for index in self.columns
            if any(isinstance(row[index], numbers.Real | Interval) for row in self.rows)
        ]

    def as_csv(self) -> str:
        columns: dict[str, Sequence[object]] = {}
        for index in self.columns:
            title, entries = self.header[index], [row[index] for row in self.rows]
            if not any(isinstance(entry, Interval) for entry in entries):
                columns[title] = entries
                continue
            for ending, part in zip(("", " low", " high"), Interval._fields, strict=True):
                columns[title + ending] = [getattr(entry, part, None) for entry in entries]
        text = io.StringIO()
        rows: list[Iterable[object]] = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(text).writerows(map(_for_spreadsheets, row) for row in rows)
        return text.getvalue()


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg: bytes
    png: bytes | None = None

    @property
    def address(self) -> str:
        """As an image, so that nothing in it can run."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


Part = str | Table | Picture


@dataclass(frozen=True)
class Document:
    title: str
    conclusion: Sequence[str]
    sections: Mapping[str, Sequence[Part]]
    """By heading. Empty ones are left out, and so are tables with no rows."""

    @property
    def shown(self) -> dict[str, list[Part]]:
        return {
            heading: [part for part in parts if not isinstance(part, Table) or part.rows]
            for heading, parts in self.sections.items()
        }

    def files(self) -> dict[str, bytes | None]:
        """A table with no rows has None, since an earlier report may have left its file."""
        files: dict[str, bytes | None] = {}
        for part in (part for parts in self.sections.values() for part in parts):
            if isinstance(part, Table):
                files[f"{TABLES}/{part.name}.csv"] = part.as_csv().encode() if part.rows else None
            elif isinstance(part, Picture):
                files[f"{FIGURES}/{part.name}.svg"] = part.svg
                files |= {f"{FIGURES}/{part.name}.png": part.png} if part.png else {}
        return files


def write_document(document: Document, page: Path) -> None:
    template = _templates().get_template("page.html")
    html = template.render(document=document, figures=FIGURES, tables=TABLES)
    save_outputs(page.parent, document.files() | {page.name: html.encode()})


def show(value: object) -> str:
    """An entry of a table, for reading."""
    if isinstance(value, Interval):
        bounds = f" [{show(value.low)}, {show(value.high)}]" if math.isfinite(value.low) else ""
        return show(value.value) + bounds
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        # Rewards are summed in single precision, so further places are noise.
        value = round(value, 6) + 0.0
        return "never" if math.isinf(value) else f"{value:{',.0f' if abs(value) >= 100 else '.3g'}}"
    return f"{value:,}" if type(value) is int else str(value)


def _for_spreadsheets(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) and not _is_number(value) else value
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    return value


def _is_number(text: str) -> bool:
    return text.lstrip("+-").replace(".", "", 1).isdecimal()


def in_a_notebook(title: str, parts: Sequence[Part]) -> str:
    """HTML with no styles of its own, since those would spread to the whole notebook."""
    shown = Document(title, [], {title: parts}).shown[title]
    return _templates().get_template("notebook.html").render(title=title, parts=shown)


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("subgoal.runs", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = show
    environment.tests["table"] = lambda part: isinstance(part, Table)
    environment.tests["interval"] = lambda value: isinstance(value, Interval)
    return environment
