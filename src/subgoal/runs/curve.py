"""The learning curve in a run folder."""

import io
from typing import Any, Literal

import numpy as np

from subgoal.runs import folder
from subgoal.runs.outputs import save_outputs
from subgoal.runs.plotting import own_style, printable
from subgoal.runs.run import Run

_WINDOW = 100
_POINTS = 400
_TRAINING, _GREEDY = "#0072b2", "#d55e00"


def moving_average(values: np.ndarray, window: int = _WINDOW) -> np.ndarray:
    """Over the last `window` entries, or over all so far while there are fewer."""
    totals = np.cumsum(values)
    totals[window:] = totals[window:] - totals[:-window]
    return totals / np.minimum(np.arange(len(values)) + 1, window)


def by_seed(table: dict[str, np.ndarray], *names: str) -> list[tuple[np.ndarray, ...]]:
    """The named columns of a run's table, once for each seed that it has."""
    starts = np.flatnonzero(np.diff(table["seed"])) + 1
    split = (np.split(table[name], starts) for name in names)
    return list(zip(*split, strict=True)) if len(table["seed"]) else []


def draw_curve(run: Run) -> None:
    save_outputs(run.path, {folder.CURVE: curve_picture(run, "png")})


@own_style()
def curve_picture(run: Run, kind: Literal["png", "svg"]) -> bytes:
    from matplotlib.figure import Figure  # It takes half a second to import.
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(7, 4), dpi=110)
    axes = figure.add_axes((0.11, 0.13, 0.86, 0.78))
    faint = max(0.15, len(run.seeds) ** -0.4)
    curves = by_seed(run.metrics(["steps", "return"]), "steps", "return")
    window = int(np.clip(min((len(steps) for steps, _ in curves), default=0) // 10, 1, _WINDOW))
    for number, (steps, returns) in enumerate(curves):
        shown = np.unique(np.linspace(window - 1, len(steps) - 1, _POINTS).astype(int))
        label = None if number else f"training, mean of {window} episodes"
        smooth = moving_average(returns, window)
        axes.plot(steps[shown], smooth[shown], color=_TRAINING, alpha=faint, lw=1.2, label=label)
    greedy = run.evaluations()
    axes.plot(
        greedy["steps"], greedy["return"], "o", color=_GREEDY, alpha=faint, ms=4, label="greedy"
    )
    seeds = f"{len(run.seeds)} seed{'s' * (len(run.seeds) > 1)}"
    axes.set_title(
        printable(f"{run.manifest.agent} on {run.manifest.task}, {seeds}"), parse_math=False
    )
    axes.set(xlabel="steps", ylabel="return", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    quickly: Any = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    figure.savefig(picture := io.BytesIO(), format=kind, **quickly)
    return picture.getvalue()
