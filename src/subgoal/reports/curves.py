"""Draws panels of curves with their bands, fit for a paper."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from subgoal.runs.document import Picture
from subgoal.runs.plotting import own_style, printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's, which stay apart for colour-blind readers."""
_DASHES = ("--", "-.", ":")
_PANEL_INCHES = (3.7, 2.7)
_LEGEND_ROW_INCHES, _LETTERS_PER_INCH = 0.22, 13
_STYLE: Any = {
    "font.size": 9,
    "axes.axisbelow": True,
    "text.parse_math": False,
    "svg.hashsalt": "subgoal",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Curve(NamedTuple):
    name: str
    positions: np.ndarray
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Panel(NamedTuple):
    title: str
    unit: str
    curves: Sequence[Curve]
    levels: Mapping[str, float] = {}
    """Horizontal lines, by name."""


def draw_panels(
    name: str, caption: str, quantity: str, panels: Sequence[Panel], legend: Sequence[str]
) -> Picture:
    """`legend` names every curve, and sets the order of the colours."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, enlarged = math.ceil(len(panels) / columns), 1.6 if len(panels) == 1 else 1
    width, height = np.multiply(_PANEL_INCHES, (columns * enlarged, rows * enlarged**0.5))
    levels = dict.fromkeys(level for panel in panels for level in panel.levels)
    styles: dict[str, Any] = {
        n: {"color": c, "lw": 1.5} for n, c in zip(legend, COLOURS, strict=False)
    }
    dashes = {
        n: {"color": "#555", "lw": 0.8, "ls": d} for n, d in zip(levels, _DASHES, strict=False)
    }
    drawn = {curve.name for panel in panels for curve in panel.curves}
    entries = [(n, style) for n, style in styles.items() if n in drawn] + list(dashes.items())
    with own_style(_STYLE):
        figure = Figure(layout="constrained")
        for number, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, number + 1)
            _draw_panel(axes, panel, styles, dashes)
            axes.set_ylabel("" if number % columns else quantity)
        figure.set_size_inches(width, height + _add_legend(figure, entries, width))
        svg, png = io.BytesIO(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        # The layout is the slow part, and it is now done.
        figure.set_layout_engine("none")
        figure.savefig(png, format="png", dpi=200, pil_kwargs={"compress_level": 3})
    return Picture(name, caption, svg.getvalue(), png.getvalue())


def _draw_panel(
    axes: Axes, panel: Panel, styles: Mapping[str, Any], dashes: Mapping[str, Any]
) -> None:
    for level, value in panel.levels.items():
        axes.axhline(value, **dashes[level])
    for curve in panel.curves:
        style = styles[curve.name]
        dots: Any = {"marker": "o", "ms": 2.5} if len(curve.positions) <= 25 else {}
        axes.plot(curve.positions, curve.middle, **style, **dots)
        axes.fill_between(
            curve.positions,
            curve.low,
            curve.high,
            color=style["color"],
            alpha=min(0.18, 0.5 / len(panel.curves)),
            lw=0,
        )
    axes.set_title(textwrap.fill(printable(panel.title), 44), fontsize=10)
    axes.set(xlabel=panel.unit, xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color="#e5e7eb", lw=0.6)


def _add_legend(figure: Figure, entries: Sequence[tuple[str, Any]], width: float) -> float:
    """Returns the height that it needs."""
    letters = int(width * _LETTERS_PER_INCH)
    labels = [textwrap.fill(printable(name), letters) for name, _ in entries]
    columns = max(1, letters // (max(map(len, labels)) + 6))
    rows = math.ceil(len(labels) / columns)
    handles = [Line2D([], [], **style) for _, style in entries]
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
    )
    return _LEGEND_ROW_INCHES * (rows + sum(label.count("\n") for label in labels))
