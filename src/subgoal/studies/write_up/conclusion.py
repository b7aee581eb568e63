"""A study's result in a few sentences. Every word of judgement follows from the data."""

import math
from collections import Counter
from collections.abc import Sequence

from subgoal.runs.document import Interval, show
from subgoal.studies.claims import describe_score
from subgoal.studies.findings import Study
from subgoal.studies.ranking import Standing
from subgoal.studies.statistics import SEEDS_FOR_A_VERDICT, Estimate

_MOST_PROBLEMS, _MOST_NAMES, _MANY_RIVALS = 8, 4, 12


def conclude(study: Study) -> list[str]:
    sentences = [study.answer] if study.answer else []
    if study.claims:
        counts = Counter(judgement.verdict for judgement in study.claims)
        tally = (
            f"{verdict} {counts[verdict]}" for verdict in ("holds", "does not hold", "undecided")
        )
        sentences.append(f"Claims by verdict: {', '.join(tally)}.")
    score = describe_score(study.design.metric, study.design.measure)
    problems = list(study.standings.items())
    sentences += [_sum_up(name, score, ranked) for name, ranked in problems[:_MOST_PROBLEMS]]
    if (more := len(problems) - _MOST_PROBLEMS) > 0:
        sentences.append(f"The table of results has {count(more, 'more task')}.")
    if max(map(len, study.standings.values())) > _MANY_RIVALS:
        sentences.append("The best of so many cells is partly lucky. Confirm it on other seeds.")
    runs = sum(result.cell.seeds for result in study.cells)
    if missing := runs - sum(len(result.seeds) for result in study.cells):
        cause = "failed" if study.failures else "have not finished"
        sentences.append(f"{missing:,} of {count(runs, 'run')} {cause}, and are in no figure here.")
    results = [seed.result for result in study.cells for seed in result.seeds]
    if better := sum(result.sampled_return is not None for result in results):
        sentences.append(
            f"In {count(better, 'run')}, sampling the choices earns far more than greedy play. "
            "The table of every seed has both."
        )
    if study.record.departures:
        sentences.append("This is not the published setting. The report lists every difference.")
    return sentences


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def interval(estimate: Estimate | None) -> Interval | None:
    return estimate and Interval(*estimate[:3])


def _sum_up(problem: str, score: str, ranked: Sequence[Standing]) -> str:
    leader, *others = ranked
    if math.isnan(leader.mean.value):
        return f"On {problem} there is no {score} yet."
    figure = f"{show(interval(leader.mean))} over {count(leader.mean.seeds, 'seed')}"
    if not others:
        return f"On {problem}: {leader.result.cell.entrant} has a mean {score} of {figure}."
    first = [each for each in ranked if each.mean.value == leader.mean.value]
    verb = "has" if len(first) == 1 else "share"
    lead = f"On {problem}: {_names(first)} {verb} the best mean {score}, {figure}."
    others = [each for each in ranked[len(first) :] if each.mean.seeds]
    if not others:
        return lead
    if max(other.mean.seeds for other in others) < SEEDS_FOR_A_VERDICT:
        return (
            f"{lead} Whether that is really ahead is undecided below {SEEDS_FOR_A_VERDICT} seeds."
        )
    beaten = [other for other in others if other.behind == "holds"]
    level = [other for other in others if other.behind != "holds"]
    clauses = [f"That is better than {_names(beaten)}."] if beaten else []
    clauses += [f"That cannot be told apart from {_names(level)}."] if level else []
    return " ".join([lead, *clauses])


def _names(standings: Sequence[Standing]) -> str:
    names = [standing.result.cell.entrant for standing in standings]
    if len(names) > _MOST_NAMES:
        return f"{len(names):,} cells (such as {names[0]})"
    separator = "; " if any("," in name for name in names) else ", "
    return " and ".join(filter(None, [separator.join(names[:-1]), names[-1]]))
