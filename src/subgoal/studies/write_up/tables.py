"""The tables of a report."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

from subgoal.runs.document import Table
from subgoal.studies.cells import Cell, spell
from subgoal.studies.claims import LEAST_SHARE, describe_score
from subgoal.studies.findings import Study
from subgoal.studies.ranking import Standing
from subgoal.studies.scores import by_problem, span_of
from subgoal.studies.statistics import SEEDS_FOR_A_VERDICT, mean
from subgoal.studies.write_up.conclusion import interval
from subgoal.training.evaluation import GoalDiagnosis, mean_diagnosis

_MOST_ROWS = 24


def by_rank(study: Study) -> list[Standing]:
    """Problem by problem; but if the page cannot show all, each problem's best come first."""
    ranked = [each for standings in study.standings.values() for each in enumerate(standings)]
    depth = max(1, _MOST_ROWS // len(study.standings))
    ranked.sort(key=lambda each: len(study.cells) > _MOST_ROWS and each[0] >= depth)
    return [standing for _, standing in ranked]


def claims_table(study: Study) -> Table:
    caption = (
        "“Better” needs the 95% interval of the difference above zero, and “ties” needs it inside "
        f"the margin. With fewer than {SEEDS_FOR_A_VERDICT} seeds a claim is undecided."
    )
    if study.design.strict:
        caption += (
            f" Here intervals are widened for making {len(study.claims)} claims at once, and have "
            f"to clear {LEAST_SHARE:.0%} of the span of scores."
        )
    rows = [
        (
            judgement.verdict,
            judgement.claim.claim,
            judgement.basis,
            f"{sum(each.verdict == 'holds' for each in judgement.comparisons)} of "
            f"{len(judgement.comparisons)}",
        )
        for judgement in study.claims
    ]
    header = ("verdict", "claim", "measured as", "comparisons that hold")
    return Table("claims", caption, header, rows, most_shown=len(rows))


def comparisons_table(study: Study) -> Table:
    rows = [
        (
            judgement.claim.claim,
            each.cell.label(),
            each.other.label() if isinstance(each.other, Cell) else f"{each.other:g}",
            interval(each.difference),
            interval(each.chance),
            each.verdict,
        )
        for judgement in study.claims
        for each in judgement.comparisons
    ]
    header = ("claim", "of", "than", "difference", "chance of beating", "verdict")
    return Table("comparisons", "The comparisons behind them", header, rows, 200, folded=True)


def results_table(study: Study) -> Table:
    design, problems = study.design, by_problem(study.cells).items()
    spans = {name: span_of(rivals, "return", "greedy") for name, rivals in problems}

    def row(standing: Standing) -> tuple[object, ...]:
        result, cell = standing.result, standing.result.cell
        said = (design.metric, design.measure) == ("return", "greedy")
        successes = mean(result.scores("success"))
        return (
            cell.problem,
            cell.entrant,
            standing.mean.seeds,
            cell.published,
            interval(standing.mean),
            interval(standing.interquartile_mean),
            None if said else interval(mean(result.scores("return"), spans[cell.problem])),
            successes.value if successes.seeds else None,
            interval(standing.beats_leader),
            result.parameters,
        )

    caption = (
        f"The {describe_score(design.metric, design.measure)}, with 95% intervals over seeds. They "
        "allow for an outcome that so few seeds may not have shown. The chance is that of one "
        "seed beating one seed of the task's best agent."
    )
    header = (
        *("task", "agent", "seeds", "published", "mean", "interquartile mean"),
        *("greedy return", "greedy success", "chance of beating the best", "parameters"),
    )
    return Table("results", caption, header, list(map(row, by_rank(study))), _MOST_ROWS)


def effects_table(study: Study) -> Table:
    """A long list of cells hides what each setting does."""
    means = defaultdict(list)
    scores = {s.result.cell.folder: s.mean for ranked in study.standings.values() for s in ranked}
    for cell in study.record.cells if len(study.cells) > _MOST_ROWS else []:
        for key in filter(lambda key: key.partition(".")[0] != "task", cell.place):
            if scores[cell.folder].seeds:
                means[cell.problem, key, spell(cell.place[key])].append(scores[cell.folder].value)
    values = Counter(group[:2] for group in means)
    rows = [
        (*group, len(each), min(each), statistics.fmean(each), max(each))
        for group, each in sorted(means.items(), key=lambda item: item[0][:2])
        if values[group[:2]] > 1 and len(each) > 1
    ]
    caption = "Each value of what was varied, with the mean scores of the cells that have it."
    header = ("task", "varied", "value", "cells", "lowest", "average", "highest")
    return Table("effects", caption, header, rows)


def speed_table(study: Study) -> Table:
    rows = [
        (
            each.result.cell.problem,
            each.result.cell.entrant,
            each.threshold,
            *(each.steps.seeds, each.steps.arrived, each.steps.median, each.seconds.median),
        )
        for each in by_rank(study)
    ]
    watched = "a greedy evaluation" if study.design.measure == "greedy" else "the moving average"
    caption = (
        f"When {watched} first reached the threshold. Seeds that never did count as the slowest, "
        "so a median is “never” unless most got there. Unless the study sets it, the threshold "
        "lies 90% of the way from the first episodes' score to the best mean. Seconds are wall "
        "time, with compilation, on cores that other runs shared."
    )
    header = ("task", "agent", "threshold", "seeds", "got there", "median steps", "median seconds")
    return Table("speed", caption, header, rows, _MOST_ROWS)


def seeds_table(study: Study) -> Table:
    rows = [
        (
            each.cell.problem,
            each.cell.entrant,
            r.seed,
            r.steps,
            r.episodes,
            r.mean_return,
            r.success,
            r.sampled_return,
        )
        for each in study.cells
        for r in (seed.result for seed in each.seeds)
    ]
    header = (
        "task",
        "agent",
        "seed",
        "steps",
        "episodes",
        "greedy return",
        "greedy success",
        "sampled return",
    )
    return Table("seeds", "Every seed", header, rows, 100, folded=True)


def goals_table(study: Study) -> Table:
    fields = GoalDiagnosis.__struct_fields__[2:]

    def rows() -> Iterator[tuple[object, ...]]:
        for result in (standing.result for standing in by_rank(study)):
            flat = not result.cell.resolved["goals.hierarchy"]
            for goal in mean_diagnosis([seed.result for seed in result.seeds]):
                chosen, *means = (getattr(goal, field) for field in fields)
                yield (
                    result.cell.problem,
                    result.cell.entrant,
                    goal.goal,
                    None if flat else chosen,
                    *means,
                )

    caption = (
        "Means over seeds, in greedy episodes. A goal is chosen so many times in an episode; those "
        "options end as reached, failed, timed out or cut, after so many moves. It is met, chosen "
        "or not, in a share of episodes, where it repeats and is followed by some return. Odd "
        "choices point at the meta-controller, and timeouts at the controller."
    )
    header = ("task", "agent", "goal", *(field.replace("_", " ") for field in fields))
    return Table("goals", caption, header, list(rows()), most_shown=60)


def departures_table(study: Study) -> Table:
    rows = [(d.setting, d.ours, d.published, d.cells) for d in study.record.departures or []]
    caption = "Every difference from the published setting, which --scale full runs."
    return Table("differences", caption, ("setting", "here", "published", "in"), rows, 200)


def failures_table(study: Study) -> Table:
    rows = [(each.cell, ", ".join(map(str, each.seeds)), each.error) for each in study.failures]
    caption = "Running the study again tries these again, from their last checkpoints."
    return Table("failures", caption, ("cell", "seeds", "error"), rows, most_shown=10)


def settings_tables(study: Study) -> list[Table]:
    """What all cells share, and then what sets each apart."""
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in study.record.cells:
        sizes = {"budget": f"{cell.budget:,} {cell.unit}", "seeds": cell.seeds}
        for key, value in (sizes | cell.resolved).items():
            values[key][cell.label()] = spell(value)
    shared = {key: set(each.values()) for key, each in values.items()}
    same = [(key, *shared[key]) for key in values if len(shared[key]) == 1]
    differing = [
        (cell.label(), key, values[key][cell.label()])
        for cell in study.record.cells
        for key in values
        if len(shared[key]) > 1 and cell.label() in values[key]
    ]
    return [
        Table("settings", "Settings in common", ("setting", "value"), same, 200, folded=True),
        Table("varied", "Settings that differ", ("cell", "setting", "value"), differing, 200, True),
    ]


def versions_table(study: Study) -> Table:
    digests = [digest for result in study.cells for digest in result.runs.values()]
    found = dict.fromkeys(each for digest in digests for each in digest.versions.items())
    return Table("versions", "Versions that trained the runs.", ("package", "version"), list(found))
