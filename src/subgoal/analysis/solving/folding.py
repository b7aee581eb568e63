"""Folds the scripted controller into a task, so that its goals become its actions."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from scipy.sparse.linalg import splu

from subgoal.agents import options
from subgoal.analysis.solving.dynamics import ENDED, observation_key
from subgoal.analysis.solving.from_outcomes import outcome_dynamics
from subgoal.analysis.solving.from_table import table_dynamics
from subgoal.analysis.solving.model import Model, reachable, spread
from subgoal.analysis.solving.situations import Situations, find_situations
from subgoal.errors import UsageError
from subgoal.tasks.jax_env import FiniteEnv
from subgoal.tasks.task import Goal, Task

MAX_SWEEP_WORK = 500_000_000
"""The entries of a model, times its horizon."""
_COLUMNS_AT_ONCE = 256


class _Effect(NamedTuple):
    """What one choice does in each situation. The chance missing from a row ends the episode."""

    successors: sparse.csr_array
    rewards: Float[np.ndarray, " situations"]
    endless: Bool[np.ndarray, " situations"]
    """The choice may never hand control back."""


def build_model(task: Task, horizon: int | None = None) -> Model:
    """The task as its meta-controller meets it; or as a flat agent does, if goals lack scripts."""
    goals = tuple(task.goals) if all(goal.controller for goal in task.goals) else ()
    if goals and task.choice_limit is None:
        raise UsageError("The solver counts goal choices. Give the task a `choice_limit`.")
    if isinstance(task.env, FiniteEnv):
        dynamics = outcome_dynamics(task.env, len(goals))
    else:
        dynamics = table_dynamics(task, len(goals))
    horizon = horizon or (task.choice_limit if goals else dynamics.time_limit)
    if horizon is None:
        raise UsageError(f"{task.name} has no time limit. Give one, as in --horizon 100.")
    situations = find_situations(task, goals, dynamics)
    moves, ends = _moves(situations)
    count = len(situations.found)
    effects = [_option(goal, index, situations, moves, ends) for index, goal in enumerate(goals)]
    if goals:
        moves = _Effect(
            sparse.vstack([effect.successors for effect in effects], format="csr"),
            np.concatenate([effect.rewards for effect in effects]),
            np.concatenate([effect.endless for effect in effects]),
        )
    start = np.zeros(count)
    for move in situations.starts:
        start[move.target] += move.probability
    # An agent knows what it is offered, so that counts as part of what it sees.
    looks: dict[object, int] = {}
    keys = zip(situations.seen, situations.found, strict=True)
    model = Model(
        choices=tuple(goal.name for goal in goals) or tuple(map(str, dynamics.actions)),
        over_goals=bool(goals),
        horizon=horizon,
        start=start,
        successors=moves.successors,
        rewards=moves.rewards.reshape(-1, count),
        offered=np.array([situation.offered for situation in situations.found]).T,
        observations=np.array(
            [looks.setdefault((observation_key(o), s.offered), len(looks)) for (o, _), s in keys]
        ),
        seen=situations.seen,
    )
    met = reachable(model)
    for choice, _ in np.argwhere(moves.endless.reshape(-1, count) & model.offered & met):
        raise UsageError(
            f"The script of goal {model.choices[choice]!r} can run for ever without reaching it. "
            "Mend the script, or give the goal a `timeout` or a `failed` test."
        )
    model = model.restricted(met)
    if model.sweep_work * horizon > MAX_SWEEP_WORK:
        raise UsageError(
            f"The task is too large to solve exactly over {horizon:,} choices. With its "
            f"{model.states:,} states, the limit is {MAX_SWEEP_WORK // model.sweep_work:,} choices."
        )
    return model


def _moves(situations: Situations) -> tuple[_Effect, Bool[np.ndarray, " pairs"]]:
    """Single moves, with a row for each action and situation, and which can end the episode."""
    count, actions = len(situations.moves), len(situations.moves[0])
    listed = [
        (action * count + source, *move)
        for source, by_action in enumerate(situations.moves)
        for action, moves in enumerate(by_action)
        for move in moves
    ]
    rows, chances, targets, rewards = map(np.array, zip(*listed, strict=True))
    pairs, goes_on = actions * count, targets != ENDED
    successors = sparse.csr_array(
        (chances[goes_on], (rows[goes_on], targets[goes_on])), shape=(pairs, count)
    )
    expected = np.bincount(rows, chances * rewards, pairs)
    ends = np.bincount(rows[~goes_on], minlength=pairs) > 0
    return _Effect(successors, expected, np.zeros(pairs, bool)), ends


def _option(
    goal: Goal, index: int, situations: Situations, moves: _Effect, ends: np.ndarray
) -> _Effect:
    """Follow one goal's script until the goal is reached or failed, or its time is up."""
    found, count = situations.found, len(situations.found)
    holds = np.array([situation.reached[index] for situation in found])
    failed = np.array([situation.failed[index] for situation in found])
    stops = options.ending(holds, failed) != options.Ending.OPEN
    rows = np.array([situation.scripted[index] for situation in found]) * count + np.arange(count)
    step = _only(~holds) @ moves.successors[rows]
    first = _Effect(step, moves.rewards[rows] * ~holds, np.zeros(count, bool))
    if goal.timeout:
        option = _for_a_while(first, stops, goal.timeout)
    else:
        option = _until_it_stops(first, stops, ends[rows])
    # Choosing a goal that holds spends the choice and stays put.
    return option._replace(successors=option.successors + _only(holds))


def _for_a_while(first: _Effect, stops: np.ndarray, timeout: int) -> _Effect:
    """Adds the moves after the first in runs of 1, 2, 4 and so on, so a long timeout is cheap."""
    run, run_rewards = _only(~stops) @ first.successors + _only(stops), first.rewards * ~stops
    successors, rewards = first.successors, first.rewards
    for bit in reversed(f"{timeout - 1:b}"):
        if bit == "1":
            successors, rewards = successors @ run, rewards + successors @ run_rewards
        run, run_rewards = run @ run, run_rewards + run @ run_rewards
    return first._replace(successors=successors, rewards=rewards)


def _until_it_stops(first: _Effect, stops: np.ndarray, ends: np.ndarray) -> _Effect:
    """Solves for the absorbing chain's exits, so that a walk of any length is summed exactly."""
    onward, exits = first.successors @ _only(~stops), first.successors @ _only(stops)
    trapped = ~spread(onward.T, stops | ends | (exits.sum(axis=1) > 0))
    # Without pivoting nothing cancels, so an exit that cannot happen gets a chance of exactly 0.
    system = sparse.eye_array(len(stops)) - _only(~trapped) @ onward
    solve = splu(system.tocsc(), diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    used = np.unique(exits.indices)
    blocks = [
        sparse.csr_array(solve(exits[:, columns].toarray()))
        for columns in np.array_split(used, 1 + len(used) // _COLUMNS_AT_ONCE)
    ]
    successors = sparse.hstack(blocks, format="csr") @ _only(np.ones_like(stops))[used]
    return _Effect(successors, solve(first.rewards), spread(onward.T, trapped))


def _only(kept: np.ndarray) -> sparse.csr_array:
    """A product with this keeps the marked rows or columns, and stores nothing for the rest."""
    marked = np.flatnonzero(kept)
    return sparse.csr_array((np.ones(len(marked)), (marked, marked)), shape=(len(kept),) * 2)
