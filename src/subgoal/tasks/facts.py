"""Adds a task's facts, and the step before's, to an environment's `info`."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from subgoal.errors import TaskError, describe

_IMMUTABLE = frozenset({bool, int, float, str, type(None)})
_RESERVED = frozenset({"previous", "action", "reward"})
_OLD_GYM = (
    "The environment has the old Gym interface. `reset(seed=, options=)` must return (observation, "
    "info), and `step` (observation, reward, terminated, truncated, info)."
)


class WithFacts(gym.Wrapper):
    """`info["previous"]` is the `info` of the step before, with the action and reward since.

    At a reset it repeats the current `info`, so that no event seems to have happened.
    """

    def __init__(self, env: gym.Env, facts: Callable[[Any], Mapping[str, Any]] | None) -> None:
        super().__init__(env)
        self._facts = facts
        self._unwrapped = env.unwrapped
        self._latest: dict[str, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        try:
            result = self.env.reset(seed=seed, options=options)
        except TypeError as error:
            if "unexpected keyword argument" in str(error):
                raise TaskError(_OLD_GYM) from error
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise TaskError(_OLD_GYM)
        observation, info = result
        self._latest = self._with_facts(info)
        previous = {**self._latest, "action": None, "reward": 0.0}
        return observation, {**self._latest, "previous": previous}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        if len(result) != 5:
            raise TaskError(_OLD_GYM)
        observation, given, terminated, truncated, info = result
        reward = float(given) if isinstance(given, int | float) else float(np.asarray(given).item())
        previous = {**self._latest, "action": action, "reward": reward}
        self._latest = self._with_facts(info)
        info = {**self._latest, "previous": previous}
        return observation, reward, bool(terminated), bool(truncated), info

    def _with_facts(self, info: Mapping[str, Any]) -> dict[str, Any]:
        merged = dict(info)
        if "previous" in merged:
            raise TaskError("The environment's info has a key 'previous', which subgoal needs.")
        if self._facts is None:
            return merged
        try:
            facts = self._facts(self._unwrapped)
        except Exception as error:
            raise TaskError(f"`facts` raised {describe(error)}") from error
        if not isinstance(facts, Mapping):
            raise TaskError(f"`facts` returned {facts!r}. Return a dict such as {{'key': True}}.")
        for name, value in facts.items():
            if name in merged or name in _RESERVED:
                raise TaskError(f"The fact {name!r} clashes with a key of info. Rename the fact.")
            # The environment may go on to change a list or an array in place.
            merged[name] = value if type(value) in _IMMUTABLE else copy.deepcopy(value)
        return merged
