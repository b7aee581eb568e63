"""A claim is a set of comparisons between cells. Its verdict comes from their intervals."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from subgoal.errors import UsageError
from subgoal.intervals import CONFIDENCE
from subgoal.settings.parsing import flatten
from subgoal.studies import statistics
from subgoal.studies.cells import Cell, check_selector, matches
from subgoal.studies.design import Claim, Design
from subgoal.studies.scores import CellResult, by_problem, direction, span_of
from subgoal.studies.statistics import Estimate, Verdict

MAX_COMPARISONS = 10_000
LEAST_SHARE = 0.02
"""In a strict study, a gap counts from this share of the span of scores."""
_OPPOSITES = {"better": "worse", "worse": "better", "ties": "ties"}

Pair = tuple[Cell, Cell | float]


class Comparison(NamedTuple):
    cell: Cell
    other: Cell | float
    difference: Estimate
    chance: Estimate | None
    """That a seed of the cell beats a seed of the other."""
    verdict: Verdict


class Judgement(NamedTuple):
    claim: Claim
    verdict: Verdict
    basis: str
    """What was measured, in words."""
    comparisons: list[Comparison]


def pairs(claim: Claim, cells: Sequence[Cell], name: str = "") -> list[Pair]:
    """Each cell of `of`, with those of `than` that are like it in all that neither names."""
    selectors = {"where": claim.where, "of": claim.of, "than": claim.than}
    for key, selector in selectors.items():
        if isinstance(selector, dict):
            check_selector(f"{name}.{key}", selector, cells)
    within = [cell for cell in cells if matches(claim.where, cell.place)]
    subjects = [cell for cell in within if matches(claim.of, cell.place)]
    found: list[Pair]
    if isinstance(claim.than, dict):
        others = [cell for cell in within if matches(claim.than, cell.place)]
        named = flatten(claim.of) | flatten(claim.than)
        every_pair = _like_with_like(subjects, others, ignoring=named)
        found = list(itertools.islice(every_pair, MAX_COMPARISONS + 1))
        if len(found) > MAX_COMPARISONS:
            raise UsageError(f"{name} makes over {MAX_COMPARISONS:,} comparisons. Narrow it.")
        found = [(cell, other) for cell, other in found if other is not cell or claim.than_metric]
    else:
        found = [(cell, claim.than) for cell in subjects]
    if not found:
        raise UsageError(f"{name} compares no cells. Check its `where`, `of` and `than`.")
    return found


def _like_with_like(
    subjects: Sequence[Cell], others: Sequence[Cell], ignoring: Container[str]
) -> Iterator[Pair]:
    places = [cell.place for cell in (*subjects, *others)]
    keys = {key for place in places for key in place if key not in ignoring}
    shared = [key for key in keys if all(key in place for place in places)]
    alike = defaultdict(list)
    for cell in others:
        alike[cell.label(shared)].append(cell)
    return ((cell, other) for cell in subjects for other in alike[cell.label(shared)])


def judge_claim(claim: Claim, design: Design, results: Sequence[CellResult]) -> Judgement:
    """It holds if every comparison does, and does not if any one is refuted."""
    metric, measure = claim.metric or design.metric, claim.measure or design.measure
    sign = direction(metric)
    relation = claim.relation if sign > 0 else _OPPOSITES[claim.relation]
    by_folder = {result.cell.folder: result for result in results}
    problems, comparisons, too_short = by_problem(results), [], False
    span_on = functools.cache(lambda problem: span_of(problems[problem], metric, measure, claim.by))
    # Bonferroni's correction: the chance of any false claim is then that of one.
    confidence = 1 - (1 - CONFIDENCE) / (len(design.claims) if design.strict else 1)
    for cell, other in pairs(claim, [result.cell for result in results]):
        ours = by_folder[cell.folder].scores(metric, measure, claim.by)
        theirs: Any = other
        chance = None
        if isinstance(other, Cell):
            theirs = by_folder[other.folder].scores(claim.than_metric or metric, measure, claim.by)
            chance = statistics.chance_of_beating(sign * ours, sign * theirs)
        span = span_on(cell.problem)
        gap = statistics.difference(ours, theirs, span, confidence)
        least = LEAST_SHARE * (span[1] - span[0]) if span and design.strict else 0
        verdict = statistics.judge(gap, relation, claim.margin, least)
        if verdict == "does not hold" and cell.budget < design.refutable_from:
            verdict, too_short = "undecided", True
        comparisons.append(Comparison(cell, other, gap, chance, verdict))
    verdicts = {comparison.verdict for comparison in comparisons}
    gravest: tuple[Verdict, ...] = ("does not hold", "undecided", "holds")
    basis = describe_score(metric, measure)
    if claim.than_metric:
        basis += f", against {claim.than_metric}"
    if claim.by:
        basis += f", at {claim.by:,} {comparisons[0].cell.unit}"
        basis += ", which is past the budget" * any(claim.by > c.cell.budget for c in comparisons)
    if claim.margin:
        basis += f"; margin {claim.margin:g}"
    basis += "; not so yet, but the budget is too small to refute it" * too_short
    return Judgement(claim, next(v for v in gravest if v in verdicts), basis, comparisons)


def describe_metric(metric: str) -> str:
    kind, _, name = metric.partition("/")
    words = {"intrinsic": "intrinsic reward", "length": "steps per episode"}
    named = {"reward": f"{name} reward", "met": f"visits to {name}"}
    return named.get(kind) or words.get(metric, metric)


def describe_score(metric: str, measure: str) -> str:
    name = describe_metric(metric)
    if measure == "greedy":
        return f"greedy {name}"
    return f"{name} over {'the last tenth of' if measure == 'last tenth' else 'all of'} training"
