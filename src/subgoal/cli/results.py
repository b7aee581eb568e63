"""How `train` and `eval` show their results."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from subgoal.cli.output import format_cell, format_share, print_table
from subgoal.tasks.spec import OWN_GOAL, TaskSpec

if TYPE_CHECKING:
    from subgoal.training.evaluation import SeedResult
    from subgoal.training.rollout import Episode

_MOST_SEEDS = 20
_MOST_OPTIONS = 24
_MOST_GOALS = 6
_NOTABLE = 0.05
_SHARES = ("reached", "failed", "timed_out", "cut")


def print_results(results: Sequence[SeedResult], max_steps: int, mode: str = "Greedy") -> None:
    print(f"{mode} evaluation on {max(result.evaluated for result in results):,} episodes:\n")
    rows: list[Sequence[object]] = [
        (r.seed, r.steps, r.episodes, r.mean_return, _interval(r.interval), format_share(r.success))
        for r in results[:_MOST_SEEDS]
    ]
    if len(results) > 1:
        mean_return = statistics.fmean(result.mean_return for result in results)
        success = format_share(_mean([result.success for result in results]))
        rows.append((f"mean of {len(results)}", "", "", mean_return, "", success))
    print_table(("seed", "steps", "episodes", "return", "95% interval", "success"), rows)
    for result in results[:_MOST_SEEDS]:
        if result.sampled_return is not None:
            print(
                f"\nSeed {result.seed} earns {format_cell(result.sampled_return)} when it samples "
                f"its choices, and {format_cell(result.mean_return)} when it takes the likeliest. "
                "To sample, give --sample, or sample=True."
            )
    if capped := sum(result.capped for result in results):
        print(
            f"\n{capped:,} episodes had not ended after {max_steps:,} steps "
            "(training.max_steps), so they were cut there and evaluation stopped early."
        )
    if results[0].goals:
        print()
        _print_diagnosis(results)


def _print_diagnosis(results: Sequence[SeedResult]) -> None:
    """Choices that make no sense point at the meta-controller; timeouts, at the controller."""
    from subgoal.training.evaluation import mean_diagnosis  # `--help` needs no JAX.

    hierarchy = any(goal.chosen for result in results for goal in result.goals)
    options = ("chosen", *_SHARES, "moves") if hierarchy else ()
    levels = ("level",) if any(goal.level > 1 for goal in results[0].goals) else ()
    misses = ("missed_by",) * any(goal.missed_by is not None for goal in results[0].goals)
    fields = (
        *levels,
        *options,
        *misses,
        "met",
        *("unasked",) * hierarchy,
        "repeats",
        "return_after",
    )
    rows = []
    for goal in mean_diagnosis(results):
        means = {field: getattr(goal, field) for field in fields}
        if goal.goal == OWN_GOAL:
            means["met"] = None
        cells = [
            format_share(means[f]) if f in (*_SHARES, "met", "unasked") else _round(means[f])
            for f in fields
        ]
        rows.append((goal.goal, *cells))
    print_table(("goal", *(field.replace("_", " ") for field in fields)), rows)
    if hierarchy:
        named = statistics.fmean(result.named_moves for result in results)
        print()
        print_naming(named, {goal.goal: goal.unasked or 0 for goal in mean_diagnosis(results)})


def print_naming(named_moves: float, unasked: Mapping[str, float]) -> None:
    """How far the goals that were chosen tell what the agent did."""
    unnamed = abs(1 - named_moves)
    print(f"Moves under a named goal: {named_moves:.0%}. Under {OWN_GOAL}: {unnamed:.0%}.")
    ranked = sorted(unasked, key=lambda goal: -unasked[goal])
    often = [goal for goal in ranked if unasked[goal] >= _NOTABLE]
    shares = [f"{goal} {unasked[goal]:.0%}" for goal in often[:_MOST_GOALS]]
    shares += [f"and {len(often) - _MOST_GOALS} more"] * (len(often) > _MOST_GOALS)
    listed = ", ".join(shares) or f"each under {_NOTABLE:.0%}"
    print(f"Times that a goal was met under another name: {listed}.")


def print_goals(episode: Episode, seed: int, task: TaskSpec) -> None:
    if not episode.options:
        return
    names = (
        "/".join([*option.under, option.written(task)])
        + ("" if option.ending == "reached" else f" [{option.ending}]")
        for option in episode.options
    )
    runs = [(name, len(list(same))) for name, same in itertools.groupby(names)]
    shown = [name if count == 1 else f"{name} x{count}" for name, count in runs[:_MOST_OPTIONS]]
    path = " > ".join(shown + ["..."] * (len(runs) > _MOST_OPTIONS))
    print(f"\nGoals of one episode (seed {seed}, return {episode.total_reward:.4g}): {path}")


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 2)


def _interval(bounds: tuple[float, float] | None) -> str | None:
    return bounds and " to ".join(map(format_cell, bounds))
