"""The fewest nodes of a machine that earns as much as the best plan."""

import math

import numpy as np

from subgoal.analysis.grammars.trajectories import Trajectory
from subgoal.analysis.machines.exact import smallest_machine
from subgoal.analysis.solving.memoryless import Allowance, Bounds, best_memoryless
from subgoal.analysis.solving.model import Model
from subgoal.analysis.solving.planning import BestPolicy, flows, plan
from subgoal.analysis.solving.rails import fewest_returns, find_rails

_MOST_HISTORIES = 5_000
_OBSERVATIONS_TRIED = 4


def nodes_needed(model: Model, best: BestPolicy, at_least: int, budget: Allowance) -> Bounds:
    """Closes in from both sides, then searches the sizes that are left, smallest first."""
    upper = _nodes_to_follow(model, best)
    lower = min(upper, max(at_least, _nodes_forced(model, best, budget)))
    while lower < upper and budget.left > model.sweep_work * model.horizon * lower**2:
        earned = best_memoryless(model.with_memory(int(lower)), budget, wanted=best.value)
        if earned.lower >= best.value - model.tolerance:
            upper = lower
        elif earned.upper < best.value - model.tolerance:
            lower += 1
        else:
            break
    return Bounds(lower, upper)


def _nodes_to_follow(model: Model, best: BestPolicy) -> float:
    """The size of a machine that copies the plan, if its histories are few enough to list."""
    if not model.history_determines_state:
        return math.inf
    waiting: list[tuple[Trajectory, int]] = [((), state) for state in model.first_states]
    trajectories: list[Trajectory] = []
    for _ in range(_MOST_HISTORIES):
        if not waiting:
            return smallest_machine(trajectories).machine.nodes
        past, state = waiting.pop()
        left = model.horizon - len(past) // 2
        choice = int(best.with_left(left)[state])
        history: Trajectory = (*past, str(model.observations[state]), str(choice))
        following = model.after(choice, state) if left > 1 else []
        waiting += [(history, target) for _, target in following]
        if not following:
            trajectories.append((*history, "end"))
    return math.inf


def _nodes_forced(model: Model, best: BestPolicy, budget: Allowance) -> int:
    """Two lower bounds, tried at the observations where the plan makes most use of memory."""

    def needs(removed: np.ndarray) -> bool:
        without = plan(model, model.offered & ~removed)
        budget.left -= len(without.choices) * model.sweep_work
        return without.value < best.value - model.tolerance

    steps = sum(flow > 0 for flow in flows(model, best))
    used = np.zeros((model.observations.max() + 1, len(model.choices)), int)
    np.add.at(used, model.observations, np.transpose(steps))

    # A node makes one choice at an observation, so each choice that cannot be spared takes one.
    forced, choices = 1, np.arange(len(model.choices))[:, None]
    for observation in np.argsort(-np.count_nonzero(used, axis=1))[:_OBSERVATIONS_TRIED]:
        made, here = np.flatnonzero(used[observation]), model.observations == observation
        if len(made) > forced:
            needed = [budget.left > 0 and needs(here & (choices == choice)) for choice in made]
            forced = max(forced, sum(needed))

    if (rails := find_rails(model)) and needs(rails.closing):
        for observation in np.argsort(-used.sum(axis=1))[:_OBSERVATIONS_TRIED]:
            if used[observation].sum() > forced:
                forced = max(forced, fewest_returns(model, rails, observation))
    return forced
