"""Turns an observation and its `info` into one row of numbers."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from subgoal.tasks.conditions import Condition
from subgoal.tasks.spaces import Path, path_name, pick
from subgoal.tasks.spec import ArraySpec, TaskSpec
from subgoal.tasks.task import Info

_MOST_ELEMENTS = 2_048
_MOST_ELEMENTS_OF_A_FACT = 64
_MOST_SHADES = 16
_NOT_FACTS = ("previous", "rewards", "action_mask")
UNREADABLE = object()
"""Stands for a fact that is missing on some step, or of a type that a goals file cannot name."""


@dataclass
class Fact:
    """One value in `info`. A row holds its code, which is its place among the values so far."""

    path: Path
    is_collection: bool
    codes: dict[Any, int] = field(default_factory=dict)

    @property
    def source(self) -> Condition:
        return Condition(fact=self.path if self.path[1:] else str(self.path[0]))

    def code(self, info: Info) -> int:
        try:
            value = pick(info, self.path)
            plain = frozenset(map(_plain, value)) if self.is_collection else _plain(value)
        except LookupError, TypeError:
            plain = UNREADABLE
        return self.codes.setdefault(plain, len(self.codes))


class Reader:
    """A row is the elements of `parts`, the codes of `facts`, and a checksum of each picture.

    No goal can be about a checksum, but it does tell the explorer whether anything happened.
    """

    def __init__(self, spec: TaskSpec, observation: Any, info: Info) -> None:
        arrays = [part for part in spec.parts if part.kind != "words"]
        self.pictures = [part for part in arrays if _is_picture(part, observation)]
        readable = [part for part in arrays if part not in self.pictures]
        self.parts = [p for p in readable if all(type(key) in (str, int) for key in p.path)]
        skipped = (*_NOT_FACTS, spec.action_mask)
        self.facts = list(_find_facts({key: info[key] for key in info if key not in skipped}, ()))
        self.unread = [f"{path_name(p.path)} is a picture or too large" for p in self.pictures]
        unnamed = (part for part in readable if part not in self.parts)
        self.unread += [
            f"{path_name(p.path)} has a key that no goals file can name" for p in unnamed
        ]
        self.width = len(self.read(observation, info))

    def read(self, observation: Any, info: Info) -> np.ndarray:
        elements = [np.ravel(pick(observation, part.path)) for part in self.parts]
        codes = [fact.code(info) for fact in self.facts]
        pictures = (np.asarray(pick(observation, part.path)) for part in self.pictures)
        codes += (zlib.crc32(picture.tobytes()) for picture in pictures)
        return np.concatenate([*elements, codes], dtype=np.float64)


def _is_picture(part: ArraySpec, observation: Any) -> bool:
    """A map of a few small codes is not one, even where it is wide enough for convolutions."""
    if math.prod(part.shape) > _MOST_ELEMENTS:
        return True
    return (
        part.kind == "image"
        and not np.isin(pick(observation, part.path), np.arange(_MOST_SHADES)).all()
    )


def _find_facts(value: Any, path: Path) -> Iterator[Fact]:
    if isinstance(value, Mapping):
        for key in filter(lambda key: type(key) in (str, int), value):
            yield from _find_facts(value[key], (*path, key))
    elif isinstance(value, set | frozenset) or _lists_names(value):
        yield Fact(path, is_collection=True)
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        if (
            value.size if isinstance(value, np.ndarray) else len(value)
        ) <= _MOST_ELEMENTS_OF_A_FACT:
            yield from _find_facts(dict(enumerate(value)), path)
    else:
        yield Fact(path, is_collection=False)


def _lists_names(value: Any) -> bool:
    """An empty list counts, as one that will grow."""
    return isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if value is None or isinstance(value, bool | float):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str):
        # Unlike str(), this gives the value of an enumeration's member.
        return str.__str__(value)
    raise TypeError
