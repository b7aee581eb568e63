"""The wrapper through which we use any environment. It checks what each step returns, and adds
the task's facts, and the step before's, to `info`."""

import copy
import re
import reprlib
import sys
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from subgoal.errors import FAILURES, SubgoalError, TaskError, UsageError, describe
from subgoal.tasks.info_copy import IMMUTABLE, InfoCopy

_RESERVED = frozenset({"previous", "action", "reward"})
_OLD_GYM = (
    "The environment has the old Gym interface. `reset(seed=, options=)` must return (observation, "
    "info), and `step` (observation, reward, terminated, truncated, info)."
)
_OLD_RESET = re.compile(r"reset\(\) got an unexpected keyword argument '(seed|options)'")

_open: weakref.WeakValueDictionary[int, WithFacts] = weakref.WeakValueDictionary()
"""By the identity of the unwrapped environment."""


class WithFacts(gym.Wrapper):
    """`info["previous"]` is the `info` of the step before, with the action and reward since.

    At a reset it repeats the current `info`, so that no event seems to have happened.
    """

    def __init__(self, env: gym.Env, facts: Callable[[Any], Mapping[str, Any]] | None) -> None:
        super().__init__(env)
        self._facts = facts
        self._unwrapped = env.unwrapped
        self._latest = InfoCopy({})
        if _open.setdefault(id(self._unwrapped), self) is not self:
            raise UsageError(
                "`env` returned the same environment object twice, so its copies would all be one. "
                "Make a new one in each call, as in env=lambda: MyEnv(). If only one may exist, "
                "set training.envs=1."
            )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        try:
            result = self.env.reset(seed=seed, options=options)
        except SubgoalError:
            raise
        except FAILURES as error:
            if _OLD_RESET.search(str(error)):
                raise TaskError(_OLD_GYM) from error
            raise TaskError(f"The environment's reset raised {describe(error)}") from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise TaskError(f"`reset` returned {reprlib.repr(result)}. {_OLD_GYM}")
        observation, info = result
        info = self._with_facts(info)
        return observation, {**info, "previous": {**info, "action": None, "reward": 0.0}}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            result = self.env.step(action)
        except SubgoalError:
            raise
        except FAILURES as error:
            raise TaskError(f"The environment raised {describe(error)}") from error
        if not (isinstance(result, tuple | list) and len(result) == 5):
            raise TaskError(f"`step` returned {reprlib.repr(result)}. {_OLD_GYM}")
        observation, given, terminated, truncated, info = result
        reward = float(given) if type(given) in (int, float) else _one_value("reward", given)
        if type(terminated) is not bool or type(truncated) is not bool:
            terminated = bool(_one_value("flag `terminated`", terminated))
            truncated = bool(_one_value("flag `truncated`", truncated))
        previous = {**self._latest.as_it_was(), "action": action, "reward": reward}
        info = {**self._with_facts(info), "previous": previous}
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        if _open.get(id(self._unwrapped)) is self:
            del _open[id(self._unwrapped)]
        earlier = sys.exception()
        try:
            self.env.close()
        except FAILURES as error:
            # An environment that has already failed often cannot close, and that is no news.
            if earlier is None:
                raise TaskError(f"The environment's close raised {describe(error)}") from error

    def _with_facts(self, info: Mapping[str, Any]) -> dict[str, Any]:
        if type(info) is not dict and not isinstance(info, Mapping):
            raise TaskError(f"`step` returned {reprlib.repr(info)} as its info. Return a dict.")
        if "previous" in info:
            raise TaskError("The environment's info has a key 'previous', which subgoal needs.")
        self._latest = InfoCopy(info)
        merged = self._latest.values
        if self._facts is None:
            return merged
        try:
            facts = self._facts(self._unwrapped)
            if isinstance(facts, Mapping):
                # The environment may go on to change a list or an array in place.
                facts = {
                    k: v if type(v) in IMMUTABLE else copy.deepcopy(v) for k, v in facts.items()
                }
        except FAILURES as error:
            raise TaskError(f"`facts` raised {describe(error)}") from error
        if not isinstance(facts, Mapping):
            raise TaskError(f"`facts` returned {facts!r}. Return a dict such as {{'key': True}}.")
        for name in facts:
            if name in merged or name in _RESERVED:
                raise TaskError(f"The fact {name!r} clashes with a key of info. Rename the fact.")
        merged.update(facts)
        return merged


def _one_value(name: str, given: Any) -> float:
    array = np.array(given, object)
    if array.size != 1:
        raise TaskError(f"The {name} has shape {array.shape}. Return one number.")
    try:
        return float(array.item())
    except TypeError, ValueError:
        raise TaskError(f"The {name} is {reprlib.repr(given)}. Return a number.") from None


def last_reward(info: Mapping[str, Any]) -> float:
    """Of the step that gave this `info`, if it went through `WithFacts`; and otherwise 0."""
    previous = info.get("previous")
    return previous.get("reward", 0.0) if isinstance(previous, Mapping) else 0.0
