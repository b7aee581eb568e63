"""Tests a `P` table against the environment's own `step`, which may do more than the table says."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from subgoal.errors import FAILURES, TaskError, UsageError, describe

_FEWEST_STEPS, _STEPS_PER_PAIR, _MOST_STEPS = 20_000, 5, 200_000
_LONGEST_EPISODE = 500
_SURPRISE = 25
"""A count is refused if its chance under the table is below e to the minus this."""
_START = "reset"


def check_table(
    env: Any, starts: Sequence[tuple[float, Any]], actions: Sequence[int], states: int
) -> None:
    steps = min(_MOST_STEPS, _FEWEST_STEPS + _STEPS_PER_PAIR * states * len(actions))
    first = {state: chance for chance, state in starts}
    try:
        seen = _play(env, first, actions, steps)
    except UsageError:
        raise
    except FAILURES as error:
        raise TaskError(f"The environment raised {describe(error)}") from error
    _check_counts(seen.pop(_START), first, "A reset")
    for (state, action), counts in seen.items():
        _check_counts(counts, _listed(env, state, action), f"Action {action} in state {state}")


def _play(
    env: Any, first: Mapping[Any, float], actions: Sequence[int], steps: int
) -> dict[Any, Counter[Hashable]]:
    """It takes the action that it has tried least in each state, so as to get everywhere."""
    seen: dict[Any, Counter[Hashable]] = defaultdict(Counter)
    tries, chance, left = Counter[Any](), random.Random(0), 0
    for step in range(steps):
        if not left:
            state, left = env.reset(seed=None if step else 0)[0], _LONGEST_EPISODE
            seen[_START][state] += 1
            if state not in first:
                raise _refusal(f"A reset gave state {state}")
        action = min(actions, key=lambda action: tries[state, action] + chance.random())
        tries[state, action] += 1
        target, reward, terminated, truncated, _ = env.step(action)
        seen[state, action][outcome := _outcome(target, reward, terminated)] += 1
        if seen[state, action][outcome] == 1 and outcome not in _listed(env, state, action):
            ending = "ended" if terminated else f"led to state {target}"
            raise _refusal(f"Action {action} in state {state} {ending}, with reward {reward:g}")
        state, left = target, 0 if terminated or truncated else left - 1
    return seen


def _outcome(target: Any, reward: float, terminated: bool) -> Hashable:
    return None if terminated else target, float(f"{reward:.6g}")


def _listed(env: Any, state: Any, action: int) -> dict[Hashable, float]:
    chances: dict[Hashable, float] = defaultdict(float)
    for chance, *outcome in env.P[state][action]:
        if chance:
            chances[_outcome(*outcome)] += chance
    return chances


def _check_counts(counts: Counter[Hashable], chances: Mapping[Any, float], source: str) -> None:
    """By Chernoff's bound, for each outcome. One that comes too seldom makes another too common."""
    total = counts.total()
    for outcome, count in counts.items():
        share, listed = count / total, chances[outcome]
        if share > listed * 1.001:
            rest = (1 - share) * math.log((1 - share) / (1 - listed)) if share < 1 else 0
            if total * (share * math.log(share / listed) + rest) > _SURPRISE:
                raise _refusal(
                    f"{source} met a chance of {listed:.3g} in {count:,} of {total:,} tries"
                )


def _refusal(evidence: str) -> UsageError:
    return UsageError(
        f"{evidence}, which the environment's table does not allow for. It does more than `P` and "
        "`initial_state_distrib` say, so it cannot be solved from them. Put that in the table, or "
        "write it as a subgoal.FiniteEnv."
    )
