"""Checksums of the user's own code and data behind a task or an agent, to notice an edit.

It reads compiled code, not text. So it works in a notebook, and comments, layout and the file's
place do not count. What belongs to an installed package counts by its name alone.
"""

import argparse
import contextlib
import enum
import functools
import hashlib
import itertools
import os
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np

from subgoal.libraries import is_library_file, is_library_module
from subgoal.tasks.bytecode import Names, instructions_of, names_in
from subgoal.tasks.data_files import checksum_of, files_named, is_data_file
from subgoal.tasks.task import Task

Fingerprint = dict[str, str]
"""By the name of each function, class and value."""

_PYTHON = "{}.{}".format(*sys.version_info)
_DEEPEST = 30
_MOST_FILES = 100
_GOAL_CODE = ("reached", "available", "failed", "reward", "controller")


def fingerprint(task: Task | None, agent: Mapping[str, object] | None = None) -> Fingerprint:
    """`agent` is the code among an agent's settings, by key."""
    walk = _Walk()
    if task:
        walk.add("`env`", _registration(task.env) if isinstance(task.env, str) else task.env)
        for role in ("facts", "success", "place"):
            walk.add(f"`{role}`", getattr(task, role))
        for goal, role in itertools.product(task.goals, _GOAL_CODE):
            walk.add(f"`{role}` of goal {goal.name!r}", getattr(goal, role))
    for key, code in (agent or {}).items():
        walk.add(f"`{key}`", code)
    return walk.checksums()


def edition(task: Task | None, agent: Mapping[str, object] | None = None) -> str:
    """JAX compiles values in, so a program serves only while this stays the same."""
    return _digest(fingerprint(task, agent))


def steady(before: Fingerprint, after: Fingerprint) -> Fingerprint:
    """Without what changed by being used, such as a counter or a cache."""
    return {
        name: checksum for name, checksum in after.items() if before.get(name, checksum) == checksum
    }


def first_edit(stored: Fingerprint, now: Fingerprint) -> str | None:
    """The name of something that differs. Code that another Python compiled cannot be compared."""
    for name, checksum in stored.items():
        given = now.get(name, checksum)
        if given != checksum and given.partition(":")[0] == checksum.partition(":")[0]:
            return name
    return None


def _registration(reference: str) -> object:
    """What a Gymnasium id stands for, if the user's own code registered it."""
    spec = gym.registry.get(reference.rpartition(":")[2])
    maker = spec and spec.entry_point
    if isinstance(maker, str):
        module, _, name = maker.partition(":")
        maker = getattr(sys.modules.get(module), name, None)
    if not (spec and maker) or is_library_module(getattr(maker, "__module__", None)):
        return None
    return maker, spec.kwargs, spec.max_episode_steps


class _Walk:
    """Whatever has a name gets a checksum of its own, and elsewhere counts by that name."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[str, object]] = deque()
        self._met: dict[int, tuple[object, str]] = {}
        """Each object is held, so that no other gets its identity."""
        self._words: dict[str, None] = {}
        self._folders: dict[Path, None] = {}
        """Where data files may lie. Both are sets that keep their order."""
        self._files: dict[Path, str] = {}

    def add(self, name: str, value: object) -> None:
        self._waiting.append((name, value))

    def checksums(self) -> Fingerprint:
        found: Fingerprint = {}
        self._work_off(found)
        for file in itertools.islice(
            files_named(self._words, [*self._folders, Path()]), _MOST_FILES
        ):
            self.add(f"the file {file.name}", self._checksum(file))
        self._work_off(found)
        return found

    def _work_off(self, found: Fingerprint) -> None:
        while self._waiting:
            name, value = self._waiting.popleft()
            if isinstance(value, CodeType):
                checksum = f"{_PYTHON}:{_digest(instructions_of(value))}"
            else:
                checksum = f":{_digest(self._spell(value, name, 0))}"
            while found.setdefault(name, checksum) != checksum:
                name += "'"

    def _spell(self, value: Any, name: str, depth: int) -> str:
        if isinstance(value, str | Path):
            self._words[str(value)] = None
            if isinstance(value, Path) or (os.path.isabs(value) and os.path.exists(value)):  # noqa: PTH110, PTH117
                return self._spell_path(Path(value))
        if isinstance(value, int | float | complex | str | bytes | range | enum.Enum | None):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if id(value) not in self._met and depth < _DEEPEST:
            self._met[id(value)] = value, ""
            parts = self._parts(value, name, depth)
            spelt = [self._spell(part, name, depth + 1) for part in parts]
            ordered = sorted(spelt) if isinstance(value, Set) else spelt
            self._met[id(value)] = value, _digest(ordered)
        return self._met.get(id(value), (None, ""))[1]

    def _spell_path(self, path: Path) -> str:
        """By what it holds, so that a move is no edit, and the choice of another file is one."""
        affordable = path.absolute() in self._files or len(self._files) < _MOST_FILES
        return self._checksum(path) if affordable and is_data_file(path) else "a path"

    def _checksum(self, file: Path) -> str:
        """A file is read once, however many values and folders lead to it."""
        if (file := file.absolute()) not in self._files:
            self._files[file] = checksum_of(file)
        return self._files[file]

    def _parts(self, value: Any, name: str, depth: int) -> Iterable[Any]:
        """What a value's own checksum is made of."""
        if isinstance(value, FunctionType | type):
            own = value.__qualname__
            self._follow(value, f"{name} > {value.__name__}" if "<" in own else own)
            return [value.__name__]
        if isinstance(value, dict | MappingProxyType):
            return itertools.chain.from_iterable(value.items())
        if isinstance(value, list | tuple | set | frozenset):
            return value
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.astuple(value)
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property | functools.cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        kind, attributes = type(value), getattr(value, "__dict__", {})
        if hasattr(kind, "__array__"):
            with contextlib.suppress(TypeError, ValueError, RuntimeError):
                array = np.asarray(value)
                content = array.tolist() if array.dtype == object else zlib.crc32(array.tobytes())
                return array.shape, content
        if is_library_module(kind.__module__) and not _holds_users_data(kind):
            # Decorators such as `jax.jit` and `staticmethod` keep the function here.
            wraps = callable(value) or kind is classmethod
            return [getattr(value, "__wrapped__", None) if wraps else None]
        slots = {key: getattr(value, key, None) for key in getattr(kind, "__slots__", ())}
        attributes = {key: each for key, each in (attributes | slots).items() if key[:2] != "__"}
        if depth:
            return kind, attributes
        for key, attribute in attributes.items():
            self.add(f"{name}.{key}", attribute)
        return [kind]

    def _follow(self, value: FunctionType | type, name: str) -> None:
        if isinstance(value, type):
            if not is_library_module(value.__module__):
                methods = [key for key, member in vars(value).items() if _is_method(member)]
                public = sorted(key for key in methods if not key.startswith("__"))
                self.add(f"class {name}", (value.__bases__, public))
                for key, member in vars(value).items():
                    if key in methods or not key.startswith(("__", "_abc_")):
                        self.add(f"{name}.{key}", member)
        elif is_library_file(value.__code__.co_filename):
            self.add(f"what {name} wraps", getattr(value, "__wrapped__", None))
        else:
            self.add(f"the code of {name}", value.__code__)
            self.add(f"the defaults of {name}", (value.__defaults__, value.__kwdefaults__))
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            for variable, cell in cells:
                with contextlib.suppress(ValueError):
                    self.add(f"{variable} in {name}", cell.cell_contents)
            self._add_globals(value.__globals__, used := names_in(value.__code__))
            self._words |= dict.fromkeys(used.strings)
            self._folders[Path(value.__code__.co_filename).parent] = None

    def _add_globals(self, namespace: Mapping[str, Any], used: Names) -> None:
        modules = [sys.modules.get(module) for module in used.imported]
        for name in used.globals:
            if name in namespace and not name.startswith("__"):
                self.add(name, namespace[name])
                modules.append(namespace[name])
        for module in modules:
            if isinstance(module, ModuleType) and not is_library_module(module.__name__):
                for name in filter(vars(module).__contains__, used.attributes):
                    member = vars(module)[name]
                    self.add(f"{module.__name__}.{name}", member)
                    if isinstance(member, ModuleType) and member not in modules:
                        modules.append(member)


def _holds_users_data(kind: type) -> bool:
    return kind in (SimpleNamespace, argparse.Namespace) or hasattr(kind, "to_gymnasium")


def _is_method(member: object) -> bool:
    """Python keeps a class's annotations as a function too, and they change nothing."""
    if not isinstance(member, FunctionType) or member.__name__ == "__annotate__":
        return False
    return not is_library_file(member.__code__.co_filename)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
