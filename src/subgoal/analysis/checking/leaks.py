"""Finds goal tests that tell the agent something that it has not observed.

The proof of a leak is two episodes with the same actions and observations, where a test differs.
Random episodes seldom agree for long. So short routes to each change of a test are replayed under
other seeds, for as long as the observations stay the same.
"""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from subgoal.analysis.checking.trial import TESTS, Attempt, Sample, Trial

_ROUTES_PER_TEST = 12
_OTHER_SEEDS = 60


class Leak(NamedTuple):
    goal: int
    test: str
    seeds: tuple[int, int]
    actions: list[object]


def find_leaks(trial: Trial, attempts: Sequence[Attempt], seconds: float) -> list[Leak]:
    deadline, leaks = time.monotonic() + seconds, dict[int, Leak]()
    for route in _routes(trial, attempts):
        actions = [sample.action for sample in route.samples[1:]]
        for seed in range(_OTHER_SEEDS):
            if time.monotonic() > deadline:
                return list(leaks.values())
            replayed = zip(route.samples, trial.play(seed, actions), strict=False)
            for step, (one, other) in enumerate(replayed):
                # What is told as the episode ends can no longer be used.
                if one.view != other.view or one.ended or other.ended:
                    break
                for place, truth in enumerate(one.truths):
                    if truth != other.truths[place]:
                        goal, test = divmod(place, len(TESTS))
                        leak = Leak(goal, TESTS[test], (route.seed, seed), actions[:step])
                        leaks.setdefault(place, leak)
    return list(leaks.values())


def _routes(trial: Trial, attempts: Sequence[Attempt]) -> Iterator[Attempt]:
    """Episodes cut at a test's first change, the shortest of each test first."""
    places = range(len(attempts[0].samples[0].truths))
    cut = [sorted(_until_change(attempts, place), key=_length_without_detours) for place in places]
    for rank in range(_ROUTES_PER_TEST):
        if rank < len(attempts):
            yield Attempt(attempts[rank].seed, attempts[rank].samples[:2])
        for route in (routes[rank] for routes in cut if rank < len(routes)):
            direct = [sample.action for sample in _without_detours(route.samples)[1:]]
            yield Attempt(route.seed, list(trial.play(route.seed, direct)))
            yield route


def _until_change(attempts: Sequence[Attempt], place: int) -> Iterator[Attempt]:
    for seed, samples in attempts:
        for step, sample in enumerate(samples):
            if sample.truths[place] != samples[0].truths[place]:
                yield Attempt(seed, samples[: step + 1])
                break


def _without_detours(samples: Sequence[Sample]) -> list[Sample]:
    """Skip from each observation to its last appearance. A detour may show what is hidden."""
    last_seen = {sample.view: step for step, sample in enumerate(samples[:-1])}
    kept, step = [samples[0]], 0
    while step + 1 < len(samples):
        step = last_seen[samples[step].view] + 1
        kept.append(samples[step])
    return kept


def _length_without_detours(attempt: Attempt) -> int:
    return len(_without_detours(attempt.samples))
