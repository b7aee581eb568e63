"""What watches a run as it trains: the progress bar, TensorBoard, and the user's callback."""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich import progress as bars
from rich.console import Console

from subgoal.errors import import_extra
from subgoal.training.driver import Budget, Ticker
from subgoal.training.evaluation import Evaluation

_SECONDS_BETWEEN_LINES = 10


class Status(NamedTuple):
    """Where one seed stands."""

    seed: int
    steps: int
    episodes: int
    seconds: float
    recent_return: float | None
    """The mean over its last 100 training episodes."""
    evaluation: Evaluation | None
    """A short greedy evaluation, if one was made just now."""
    learning: dict[int, dict[str, float]]
    """By level, the mean metrics of its updates since the last status, as in `learning.csv`."""


Callback = Callable[[Status], bool | None]
"""Returning True stops that seed."""
Monitor = Callable[[Sequence[Status]], None]


@contextlib.contextmanager
def progress_bar(title: str, budget: Budget, seeds: int) -> Iterator[Monitor]:
    """On standard error. Where that is not a terminal, a line now and then stands in for it."""
    unit = "steps" if budget.steps < budget.episodes else "episodes"
    total, console = min(budget), Console(stderr=True)
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[state]}", markup=False),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not (console.is_terminal or console.is_jupyter),
        redirect_stdout=False,
        refresh_per_second=4,
    )
    line = bar.add_task(title, total=total, state="compiling")
    latest: dict[int, Status] = {}
    next_line = 0.0

    def show(statuses: Sequence[Status]) -> None:
        nonlocal next_line
        latest.update({status.seed: status for status in statuses})
        done = sum(min(getattr(status, unit), total) for status in latest.values()) // seeds
        returns = [s.recent_return for s in latest.values() if s.recent_return is not None]
        state = f"{done:,}/{total:,} {unit}"
        if returns:
            state += f", return {statistics.fmean(returns):.3g}"
        bar.update(line, completed=done, state=state)
        if bar.disable and (done == total or time.monotonic() > next_line):
            next_line, left = time.monotonic() + _SECONDS_BETWEEN_LINES, bar.tasks[0].time_remaining
            print(f"{title}: {state}" + (f", {left:.0f} s left" if left else ""), file=sys.stderr)

    with bar:
        yield show


def evaluation_progress() -> Ticker:
    """A line on standard error at the start, and more if it takes long."""
    made, next_line = 0, time.monotonic() + _SECONDS_BETWEEN_LINES / 5
    print("Evaluating.", file=sys.stderr)

    def tick(steps: int) -> None:
        nonlocal made, next_line
        made += steps
        if time.monotonic() > next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(f"Evaluating: {made:,} steps so far.", file=sys.stderr)

    return tick


@contextlib.contextmanager
def tensorboard(folder: Path) -> Iterator[Monitor]:
    summary_writer = import_extra("tensorboardX", "tensorboard").SummaryWriter
    with contextlib.closing(summary_writer(str(folder / "tensorboard"))) as writer:

        def log(statuses: Sequence[Status]) -> None:
            for status in statuses:
                scalars = {"training_return": status.recent_return}
                if greedy := status.evaluation:
                    scalars |= {"greedy_return": greedy.mean_return, "success": greedy.success}
                    scalars |= {f"met/{goal.goal}": goal.met for goal in greedy.goals}
                for level, metrics in status.learning.items():
                    scalars |= {f"level_{level}/{name}": metrics[name] for name in metrics}
                for name, value in scalars.items():
                    if value is not None:
                        writer.add_scalar(f"{name}/seed_{status.seed}", value, status.steps)
            writer.flush()

        yield log
