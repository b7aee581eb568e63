"""Keeps a step's `info` as it was, whatever the environment goes on to change in place."""

import contextlib
import copy
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from subgoal.libraries import is_library_module

IMMUTABLE = frozenset({bool, int, float, str, type(None)})
_DEEPEST = 8


class InfoCopy:
    """Lists, dicts and arrays are copied. An object of the user's own class may be compared by
    identity, so it is kept, and a copy stands in for it only once it has changed."""

    def __init__(self, info: Mapping[str, Any]) -> None:
        self.values = {
            key: value if type(value) in IMMUTABLE else _copy(value) for key, value in info.items()
        }
        self._attributes = {
            key: _copy(vars(value)) for key, value in info.items() if _is_own_object(value)
        }

    def as_it_was(self) -> dict[str, Any]:
        for key, attributes in self._attributes.items():
            # Attributes that cannot be compared count as unchanged.
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                if not data_equivalence(vars(self.values[key]), attributes, exact=True):
                    self.values[key] = copy.copy(self.values[key])
                    vars(self.values[key]).update(attributes)
        return self.values


def _copy(value: Any, depth: int = 0) -> Any:
    if type(value) in IMMUTABLE or depth > _DEEPEST:
        return value
    if isinstance(value, np.ndarray | set | bytearray | deque):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(_copy(entry, depth + 1) for entry in value)
    if isinstance(value, dict):
        copied = copy.copy(value)
        for key, entry in value.items():
            copied[key] = _copy(entry, depth + 1)
        return copied
    return value


def _is_own_object(value: Any) -> bool:
    """A copy of something that closes itself when it is dropped would close the original."""
    kind = type(value)
    if not kind.__dictoffset__ or hasattr(kind, "__del__") or isinstance(value, gym.Env | dict):
        return False
    return kind is SimpleNamespace or not is_library_module(kind.__module__)
