"""Walks the `Dict` and `Tuple` spaces that observations and actions are nested in."""

import enum
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from subgoal.errors import UsageError
from subgoal.tasks.spec import Key

Path = tuple[Key, ...]


def children(space: spaces.Dict | spaces.Tuple) -> dict[Key, spaces.Space]:
    pairs = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return {_plain_key(key): child for key, child in pairs}


def leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in children(space).items():
            yield from leaves(child, (*path, key))
    else:
        yield path, space


def undeclared(space: spaces.Space, value: Any, path: Path = ()) -> Iterator[Path]:
    """The entries of a value that its space does not list."""
    if isinstance(space, spaces.Dict | spaces.Tuple) and isinstance(value, Mapping | tuple | list):
        listed = children(space)
        for key, entry in value.items() if isinstance(value, Mapping) else enumerate(value):
            if key in listed:
                yield from undeclared(listed[key], entry, (*path, key))
            else:
                yield (*path, key)


def pick(observation: Any, path: Path) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def path_name(path: Path) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def count_values(box: spaces.Box) -> np.ndarray:
    """How many whole numbers each element may be. It is exact for any offset."""
    return (box.high.astype(np.uint64) - box.low.astype(np.uint64)).astype(np.float64) + 1


def _plain_key(key: Any) -> Key:
    """An equal key that a run folder can store."""
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    plain = key.value if isinstance(key, enum.Enum) else key
    plain = plain.item() if isinstance(plain, np.generic) else plain
    if not (isinstance(plain, str | int | float | None) and plain == key):
        raise UsageError(
            f"A Dict space has the key {key!r}, which a run folder cannot store. "
            "Use text, numbers or tuples of those as keys."
        )
    return plain
