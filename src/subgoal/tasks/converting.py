"""Turns what an environment gives into the arrays that are stored, and refuses what would not
survive that. The same rules serve NumPy arrays and traced ones."""

import contextlib
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from subgoal.errors import TaskError
from subgoal.tasks.scaling import lay_out, standardise
from subgoal.tasks.spaces import Path, path_name, pick
from subgoal.tasks.spec import ArraySpec
from subgoal.tasks.words import WordNumbers

_LARGEST_FLOAT32 = np.finfo(np.float32).max


class Misfit(TaskError):
    """An observation or a mask that its declaration does not allow."""


def stack(part: ArraySpec, values: Sequence[Any]) -> np.ndarray:
    with contextlib.suppress(TypeError, ValueError):
        raw = np.asarray(values)
        # NumPy holds bfloat16, and Python's own numbers in an array of objects, as something else.
        if raw.dtype.kind in "OV" and not any(x is None or isinstance(x, str) for x in raw.flat):
            raw = raw.astype(float)
        if raw.shape[1:] == part.shape and raw.dtype.kind in "biuf":
            return raw
    name = path_name(part.path)
    for value in values:
        shape = np.array(value, object).shape
        if value is not None and shape != part.shape:
            raise Misfit(f"The {name} has shape {shape}, but its space says {part.shape}.")
    raise Misfit(f"The {name} is {reprlib.repr(values[0])}, and its space says numbers.")


def _picked(observation: Any, path: Path) -> Any:
    try:
        return pick(observation, path)
    except (LookupError, TypeError) as error:
        given = reprlib.repr(observation)
        raise Misfit(f"The {path_name(path)} is missing from {given}.") from error


def text_at(observation: Any, path: Path) -> str:
    if not isinstance(text := _picked(observation, path), str):
        raise Misfit(f"The {path_name(path)} is {reprlib.repr(text)}, and it has to be text.")
    return text


class Converter:
    """For one part of the observation."""

    def __init__(self, part: ArraySpec) -> None:
        self.part, self._name = part, path_name(part.path)
        self._bounds: tuple[Any, Any] | None = (0, 255) if part.dtype == "uint8" else None
        if part.declared:
            first = lay_out(part, tuple(map(int, part.offset)))
            self._bounds = first, first + (lay_out(part, part.scale) - 1).astype(first.dtype)

    def pick(self, observation: Any) -> Any:
        return _picked(observation, self.part.path)

    def read(self, values: Sequence[Any]) -> np.ndarray:
        """The values of several environments, as one array."""
        raw = stack(self.part, values)
        fits = self.fits(raw)
        # Counting is quicker than `all` on a small array.
        if fits is not True and np.count_nonzero(fits) < fits.size:
            raise Misfit(self.complaint(raw[~fits][0].item()))
        return self.convert(raw)

    def fits(self, raw: Any) -> Any:
        """For each element; or just True, where the dtype leaves no doubt."""
        part, floats = self.part, raw.dtype.kind not in "biu"
        if part.dtype == "uint8" == raw.dtype or not (floats or self._bounds):
            return True
        if self._bounds:
            fits = (raw >= self._bounds[0]) & (raw <= self._bounds[1])
        elif raw.dtype.itemsize <= 4 or (part.prescaled and part.squashed):
            fits = raw.__array_namespace__().isfinite(raw)
        else:
            fits = abs(raw) <= _LARGEST_FLOAT32
        whole = part.kind == "categories" or part.dtype == "uint8"
        return fits & (raw == raw.round()) if floats and whole else fits

    def convert(self, raw: Any) -> Any:
        part = self.part
        if part.prescaled and self._bounds:
            raw = raw.astype(self._bounds[0].dtype) - self._bounds[0]
        elif part.prescaled:
            with np.errstate(over="ignore"):
                raw = standardise(part, raw.astype(float))
        return raw.astype(part.dtype, copy=False)

    def complaint(self, value: float | None = None) -> str:
        """About a value that does not fit. A compiled environment cannot say which it was."""
        if self._bounds:
            low, high = np.min(self._bounds[0]), np.max(self._bounds[1])
            rule = f"whole numbers from {low} to {high}"
            if np.ndim(self._bounds[1]):
                rule = "the whole numbers in each element's own range"
        elif self.part.kind == "categories":
            rule = "whole numbers"
        elif value is not None and np.isfinite(value):
            rule = "what float32 can hold"
        else:
            return f"The {self._name} holds NaN or infinity."
        held = "a value that does not fit" if value is None else value
        return f"The {self._name} holds {held}, but its space allows only {rule}."


class TextConverter(Converter):
    def __init__(self, part: ArraySpec) -> None:
        super().__init__(part)
        self._numbers = WordNumbers(part.words, part.shape[0], self._name)

    def pick(self, observation: Any) -> Any:
        return text_at(observation, self.part.path)

    def read(self, values: Sequence[Any]) -> np.ndarray:
        return np.array([self._numbers.of(text) for text in values])


def converter_for(part: ArraySpec) -> Converter:
    return (TextConverter if part.kind == "words" else Converter)(part)
