"""How a run and a check look in a notebook."""

import io
import math
from typing import TYPE_CHECKING

import msgspec
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from subgoal.analysis.checking.findings import GoalOdds
from subgoal.errors import SubgoalError
from subgoal.runs.curve import curve_picture
from subgoal.runs.document import Interval, Part, Picture, Table, in_a_notebook
from subgoal.runs.plotting import own_style, printable
from subgoal.training.evaluation import GoalDiagnosis, mean_diagnosis

if TYPE_CHECKING:
    from subgoal.runs.check import Check
    from subgoal.runs.run import Run

_MOST_BARS = 30


def show_run(run: Run) -> str:
    parts: list[Part] = []
    try:
        parts += [Picture("curve", "The learning curve", curve_picture(run, "svg")), *_results(run)]
    except SubgoalError as error:
        parts.append(str(error))
    return in_a_notebook(f"{run.manifest.agent} on {run.manifest.task}, in {run.path}", parts)


def _results(run: Run) -> list[Part]:
    seeds = run.summary.seeds
    returns = [Interval(seed.mean_return, *seed.interval or [math.nan] * 2) for seed in seeds]
    results = [
        (s.seed, s.steps, s.episodes, own, s.success) for s, own in zip(seeds, returns, strict=True)
    ]
    header = ("seed", "steps", "episodes", "return [95% interval]", "success")
    fields = [name.replace("_", " ") for name in GoalDiagnosis.__struct_fields__]
    goals = list(map(msgspec.structs.astuple, mean_diagnosis(seeds)))
    return [
        Table("results", "Greedy evaluation", header, results, most_shown=20),
        Table("goals", "Goals, as means over seeds", fields, goals),
    ]


def show_check(check: Check) -> str:
    facts = check.observation | {
        "features": check.features,
        "actions": check.actions,
        "steps a second": check.steps_per_second,
        "MB to train a seed": check.training_megabytes,
        "random episodes": check.random_episodes,
        "their mean return": check.random_return,
        **{f"the argument of {goal}": text for goal, text in check.arguments.items()},
    }
    parts: list[Part] = [finding.message for finding in check.findings]
    parts = parts or ["Nothing wrong was found."]
    parts.append(Table("task", "The task", ("", ""), list(facts.items())))
    if check.goals:
        header = ("goal", "reached in episodes", "holds on steps", "available on steps")
        odds = list(map(msgspec.structs.astuple, check.goals))
        parts.append(Table("goals", "Goals in random play, as shares", header, odds))
        parts.append(_odds_picture(check.goals[:_MOST_BARS]))
    if check.solution:
        fired = [(each.step, ", ".join(each.goals), each.reward) for each in check.solution.firings]
        parts.append(Table("solution", "Under your actions", ("step", "goals", "reward"), fired))
    return in_a_notebook(f"Check of {check.task}", parts)


@own_style({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
def _odds_picture(goals: list[GoalOdds]) -> Picture:
    caption = "Share of random episodes that reach each goal"
    figure = Figure(figsize=(6, 0.9 + 0.25 * len(goals)), layout="constrained")
    axes, names = figure.add_subplot(), [printable(each.goal)[:40] for each in goals]
    axes.barh(
        range(len(goals)), [each.episodes for each in goals], tick_label=names, color="#0072b2"
    )
    axes.set(xlim=(0, 1), xlabel=caption)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    figure.savefig(picture := io.BytesIO(), format="svg")
    return Picture("goals", caption, picture.getvalue())
