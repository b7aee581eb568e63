"""Reads the dynamics of a Gymnasium environment that has a `P` table."""

import contextlib
from typing import Any

import gymnasium as gym
import numpy as np

from subgoal.analysis.solving.dynamics import ENDED, Dynamics, Move, Numbering, distribution
from subgoal.analysis.solving.table_check import check_table
from subgoal.errors import UsageError
from subgoal.tasks.facts import WithFacts
from subgoal.tasks.task import Task
from subgoal.tasks.wrappers import time_limit, wrappers_of

_RESETS_TRIED = 200
_PASSIVE = (
    WithFacts,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
)


def table_dynamics(task: Task, choices: int) -> Dynamics:
    """`P[state][action]` lists (probability, next state, reward, terminated)."""
    with contextlib.closing(task.make_env()) as env:
        bare: Any = env.unwrapped
        if not (hasattr(bare, "P") and isinstance(bare.action_space, gym.spaces.Discrete)):
            raise UsageError(
                f"{task.name or 'The task'} does not list what can happen, so it cannot be solved "
                "exactly. Write it as a subgoal.FiniteEnv, or give it a `P` table, as in Taxi."
            )
        wrappers = _passive_wrappers(env)
        actions = [int(bare.action_space.start) + index for index in range(bare.action_space.n)]
        number: Numbering[Any] = Numbering(max(choices, len(actions)))
        firsts = _starts(env)
        starts = [Move(chance, number(state), 0.0) for chance, state in firsts]

        def moves_from(state: Any, action: int) -> list[Move]:
            try:
                moves = [
                    Move(float(chance), ENDED if ends else number(target), float(reward))
                    for chance, target, reward, ends in bare.P[state][action]
                    if chance
                ]
            except UsageError:
                raise
            except (LookupError, TypeError, ValueError) as error:
                raise UsageError(
                    f"P[{state}][{action}] must list (probability, state, reward, terminated)."
                ) from error
            return distribution(moves, f"P[{state}][{action}]")

        # The list grows as it is read, until no new state turns up.
        moves = [[moves_from(state, action) for action in actions] for state in number.found]
        check_table(bare, firsts, actions, len(number.found))
        return Dynamics(
            starts=distribution(starts, "the first states"),
            moves=moves,
            actions=actions,
            observations=[_observe(state, wrappers) for state in number.found],
            facts=[_facts(task, bare, state) for state in number.found],
            time_limit=time_limit(env),
        )


def _passive_wrappers(env: gym.Env) -> list[gym.Wrapper]:
    """Innermost first."""
    for wrapper in wrappers_of(env):
        if not isinstance(wrapper, (*_PASSIVE, gym.ObservationWrapper)):
            raise UsageError(
                f"The wrapper {type(wrapper).__name__} may change what the `P` table says. "
                "Remove it, or put its effect in the table."
            )
    return list(wrappers_of(env))[::-1]


def _starts(env: gym.Env) -> list[tuple[float, Any]]:
    bare: Any = env.unwrapped
    env.reset(seed=0)
    if (chances := getattr(bare, "initial_state_distrib", None)) is not None:
        return [(float(chances[state]), int(state)) for state in np.flatnonzero(chances)]
    firsts = {bare.reset(seed=seed)[0] for seed in range(_RESETS_TRIED)}
    if len(firsts) > 1:
        raise UsageError(
            "The environment starts in several states and does not say how likely each is. "
            "Give it `initial_state_distrib`, an array of probabilities, as FrozenLake has."
        )
    return [(1.0, firsts.pop())]


def _observe(state: Any, wrappers: list[gym.Wrapper]) -> Any:
    for wrapper in wrappers:
        if isinstance(wrapper, gym.ObservationWrapper):
            state = wrapper.observation(state)
    return state


def _facts(task: Task, bare: Any, state: Any) -> dict[str, Any]:
    """Gymnasium's tabular environments keep their state in `s`, and Taxi has a mask for each."""
    facts = {}
    if task.action_mask and callable(mask := getattr(bare, task.action_mask, None)):
        facts[task.action_mask] = mask(state)
    if task.facts:
        if not hasattr(bare, "s"):
            raise UsageError("To read `facts` in each state, the environment must keep it in `s`.")
        bare.s = state
        facts |= task.facts(bare)
    return facts
