"""What random play shows about a goal with an argument."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from subgoal.analysis.checking.findings import Finding
from subgoal.analysis.checking.trial import Attempt
from subgoal.tasks.arguments import describe_space
from subgoal.tasks.spec import ArgumentSpec

_OFTEN = 0.2


def describe_argument(space: ArgumentSpec, goal: int, attempts: Sequence[Attempt]) -> str:
    """Its space, and how much of that came to hold."""
    seen = _seen(goal, attempts)
    if not space.within:
        count = math.prod(space.counts)
        return f"{describe_space(space)}; {len({*seen}):,} of the {count:,} came to hold"
    text = f"{describe_space(space)}, reached within {space.within:g}"
    if not seen:
        return text
    ends = (", ".join(f"{x:.3g}" for x in end(seen, axis=0)) for end in (np.min, np.max))
    return "{}; random play went from ({}) to ({})".format(text, *ends)


def examine_argument(
    name: str, space: ArgumentSpec, goal: int, attempts: Sequence[Attempt]
) -> Iterator[Finding]:
    seen, steps = _seen(goal, attempts), sum(len(attempt.samples) for attempt in attempts)
    if not seen:
        yield Finding(
            "never",
            f"`achieved` of goal {name!r} never gave an argument inside its space in random play. "
            "That is fine if an earlier goal leads up to it; otherwise check it and the space.",
        )
    elif len(seen) == steps and len({*seen}) == 1:
        yield Finding(
            "always",
            f"`achieved` of goal {name!r} always gave the same argument in random play, and the "
            "controller learns only from those that come to hold. Check it.",
        )
    elif space.within and len(seen) < (1 - _OFTEN) * steps:
        yield Finding(
            "outside",
            f"`achieved` of goal {name!r} gave no argument inside its space on "
            f"{1 - len(seen) / steps:.0%} of steps. Unless that is meant, widen the Box.",
        )
    if space.within and math.dist(space.low, space.high) <= 2 * space.within:
        yield Finding(
            "always",
            f"`within` of goal {name!r} is {space.within:g}, so the middle of its space is reached "
            "from anywhere. Make it smaller.",
        )


def _seen(goal: int, attempts: Sequence[Attempt]) -> list[tuple[float, ...]]:
    return [answer for attempt in attempts for answer in attempt.answers(goal) if answer]
