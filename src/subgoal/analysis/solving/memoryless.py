"""The best policy that maps each observation to one choice, by branch and bound.

A plan that may tell states apart bounds every such policy. If the plan makes two choices at one
observation, the policies are split into two sets that each rule that out, and both are bounded
again. The problem is NP-hard (Littman, 1994), so the search has a budget.
"""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from subgoal.analysis.solving.model import Allowed, Model
from subgoal.analysis.solving.planning import BestPolicy, Values, flows, plan
from subgoal.analysis.solving.rails import find_rails, try_every_route

_POLISH_SHARE = 0.3
_POLISH_AFTER = 30
"""Splits. Most searches are over by then, and need no better first guess."""

Policy = Int[np.ndarray, " observations"]


class Bounds(NamedTuple):
    lower: float
    upper: float

    @property
    def exact(self) -> float | None:
        return self.lower if self.lower == self.upper else None


@dataclass
class Allowance:
    """Work that searches may still do, in the units of `Model.sweep_work`."""

    left: float


class _Family(NamedTuple):
    """The policies that make only allowed choices."""

    allowed: Allowed
    closes: bool = False
    """Only those that end with a closing choice, on rails; they meet no observation twice."""


def best_memoryless(model: Model, budget: Allowance, wanted: float = -np.inf) -> Bounds:
    """With `wanted`, it only settles whether that can be earned, which is quicker."""
    return _Search(model, budget, wanted).run()


class _Search:
    def __init__(self, model: Model, budget: Allowance, wanted: float) -> None:
        self.model, self.budget, self.wanted = model, budget, wanted
        self.best = -np.inf
        self.first_guess: Policy | None = None
        self.examples = np.unique(model.observations, return_index=True)[1]
        self.open: list[tuple[float, int, _Family, BestPolicy]] = []
        self.order = itertools.count(0, -1)

    def run(self) -> Bounds:
        model = self.model
        not_enough = self.wanted - 2 * model.tolerance
        if rails := find_rails(model):
            self._add(_Family(model.offered & ~rails.closing))
        self._add(_Family(model.offered, closes=rails is not None))
        for splits in itertools.count():
            if not self.open or not self._promising(self.open[0][-1].value):
                return Bounds(self.best, max(self.best, not_enough))
            if splits and self.budget.left < 0:
                break
            if splits == _POLISH_AFTER:
                if self.first_guess is not None:
                    self._polish(self.first_guess)
                to_beat = max(self.best, not_enough)
                if rails and (best := try_every_route(model, rails, to_beat)) is not None:
                    return Bounds(best if best > to_beat else self.best, best)
            for smaller in self._split(*heapq.heappop(self.open)[2:]):
                self._add(smaller)
        return Bounds(self.best, self.open[0][-1].value)

    def _promising(self, bound: float) -> bool:
        return (
            bound > self.best + self.model.tolerance and bound >= self.wanted - self.model.tolerance
        )

    def _plan(self, allowed: Allowed) -> BestPolicy:
        found = plan(self.model, allowed)
        self.budget.left -= len(found.choices) * self.model.sweep_work
        return found

    def _add(self, family: _Family) -> None:
        bound = self._plan(family.allowed)
        if self._promising(bound.value):
            # Among bounds that differ only by rounding, the newest is nearest to a whole policy.
            rank = -round(bound.value / (self.model.tolerance or 1))
            heapq.heappush(self.open, (rank, next(self.order), family, bound))

    def _try(self, policy: Policy) -> float:
        """What the policy earns. The best is kept as the lower bound."""
        chosen = np.arange(len(self.model.choices))[:, None] == policy[self.model.observations]
        value = self._plan(chosen).value
        self.best = max(self.best, value)
        return value

    def _usage(self, followed: BestPolicy) -> tuple[Values, np.ndarray]:
        """How much each choice is made in each state, and at each observation."""
        by_state = np.zeros(self.model.rewards.shape)
        for flow in flows(self.model, followed):
            by_state += flow
            self.budget.left -= self.model.sweep_work / 2
        by_observation = np.zeros((len(self.examples), len(by_state)))
        np.add.at(by_observation, self.model.observations, by_state.T)
        return by_state, by_observation

    def _rounded(self, bound: BestPolicy, usage: np.ndarray) -> Policy:
        """The plan's usual choice at each observation, or what it would pick if it came there."""
        offered = self.model.offered[:, self.examples].T
        would_pick = bound.choices[-1][self.examples, None] == np.arange(offered.shape[1])
        met = usage.any(axis=1, keepdims=True)
        return np.where(met, usage, offered * (1 + would_pick)).argmax(axis=1)

    def _split(self, family: _Family, bound: BestPolicy) -> Iterator[_Family]:
        by_state, usage = self._usage(bound)
        usual = self._rounded(bound, usage)
        torn = np.where(np.arange(usage.shape[1]) == usual[:, None], 0, usage).sum(axis=1)
        if not torn.any() or self.wanted == -np.inf:
            self._try(usual)
            if self.first_guess is None:
                self.first_guess = usual
        if not torn.any() or not self._promising(bound.value):
            return
        observation = torn.argmax()
        here = self.model.observations == observation
        met = np.flatnonzero(here & by_state.any(axis=0))
        if family.closes and len(met) > 1:
            ruled_out = [np.arange(self.model.states) == state for state in met[:2]]
        else:
            is_usual = np.arange(len(by_state))[:, None] == usual[observation]
            ruled_out = [here & is_usual, here & ~is_usual]
        for removed in ruled_out:
            yield family._replace(allowed=family.allowed & ~removed)

    def _polish(self, policy: Policy) -> None:
        """Make the best single change, for as long as that helps and its share of work lasts."""
        until = self.budget.left * (1 - _POLISH_SHARE)
        value, before = self._try(policy), -np.inf
        while value > before:
            before, base = value, policy
            _, usage = self._usage(BestPolicy(value, [base[self.model.observations]]))
            changes = self.model.offered[:, self.examples].T & usage.any(axis=1, keepdims=True)
            for observation, choice in np.argwhere(changes):
                if self.budget.left < until:
                    return
                changed = base.copy()
                changed[observation] = choice
                if (new_value := self._try(changed)) > value:
                    policy, value = changed, new_value
