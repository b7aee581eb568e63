"""Reads an action space, and turns a network's choice into an action of that space."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from subgoal.errors import UsageError
from subgoal.tasks.spaces import children, count_values
from subgoal.tasks.spec import ActionSpec

MAX_ACTIONS = 100_000
_MOST_WHOLE_CHOICES = 256
"""A whole number with more values than this is chosen as a continuous one, and rounded."""
_WIDEST_RANGE = 1e9
"""A wider one stands for no bound, as the largest float32 or int32 does."""
_LARGEST_WHOLE = 2.0**53
"""Past this, a float skips whole numbers."""

Finish = Callable[[Any, ActionSpec], Any]
"""Gives one array of an action its type."""


def read_actions(space: spaces.Space) -> ActionSpec:
    actions = _read(space)
    if not actions.size:
        raise UsageError(f"The action space {space} is empty. Give the agent something to choose.")
    if _outputs(actions) > MAX_ACTIONS:
        raise UsageError(f"The action space has over {MAX_ACTIONS:,} choices. Factor it.")
    return actions


def _outputs(actions: ActionSpec) -> float:
    own = len(actions.scale) if actions.kind == "continuous" else sum(actions.scale)
    return own + sum(map(_outputs, actions.parts))


def _read(space: spaces.Space) -> ActionSpec:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = {key: _read(child) for key, child in children(space).items()}
        kind: Any = "dict" if isinstance(space, spaces.Dict) else "tuple"
        return ActionSpec(kind, keys=tuple(parts), parts=tuple(parts.values()))
    if isinstance(space, spaces.Discrete):
        return _record(space, "discrete", space.start, float(space.n))
    if isinstance(space, spaces.MultiDiscrete):
        return _record(space, "multi-discrete", space.start, space.nvec.astype(float))
    if isinstance(space, spaces.MultiBinary):
        return _record(space, "multi-discrete", 0, 2.0)
    if not isinstance(space, spaces.Box):
        raise UsageError(
            f"The action space {space} is not supported. Wrap the environment in a "
            "gymnasium.ActionWrapper with Discrete, MultiDiscrete, MultiBinary or Box actions."
        )
    if space.low.dtype.kind != "f":
        counts = count_values(space)
        if np.all(counts <= _MOST_WHOLE_CHOICES) and counts.sum() <= MAX_ACTIONS:
            return _record(space, "multi-discrete", space.low + 0, counts)
        if np.any(space.low > _LARGEST_WHOLE / 2) or np.any(space.high < -_LARGEST_WHOLE / 2):
            raise UsageError(
                f"The action space {space} starts past the limit of 2**52. Shift it toward 0."
            )
    return _continuous(space)


def _continuous(space: spaces.Box) -> ActionSpec:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    unbounded = high / 2 - low / 2 > _WIDEST_RANGE / 2
    # With no range to go by, choices start out around the allowed action that is nearest to 0.
    unit = np.maximum(np.abs(np.clip(0, low, high)) / 100, 1)
    start = np.clip(0, low + unit, high - unit)
    first, last = np.where(unbounded, start - unit, low), np.where(unbounded, start + unit, high)
    limits = {
        name: tuple(float(x) if np.isfinite(x) else None for x in bounds.flat)
        for name, bounds in (("low", low), ("high", high))
    }
    flags = tuple(unbounded.ravel().tolist()) if unbounded.any() else ()
    middle, half = first / 2 + last / 2, last / 2 - first / 2
    return _record(space, "continuous", middle, half, unbounded=flags, **limits)


def _record(space: Any, kind: Any, offset: Any, scale: Any, **bounds: Any) -> ActionSpec:
    offset, scale = (
        tuple(np.broadcast_to(x, space.shape).ravel().tolist()) for x in (offset, scale)
    )
    return ActionSpec(kind, tuple(map(int, space.shape)), str(space.dtype), offset, scale, **bounds)


def decoder(actions: ActionSpec, finish: Finish) -> Callable[[Any], Any]:
    """From a choice to an action, in NumPy or traced."""
    if actions.kind in ("tuple", "dict"):
        return _nested_decoder(actions, finish)
    decode = _continuous_decoder(actions) if actions.kind == "continuous" else _counter(actions)
    return lambda choice: finish(decode(choice).reshape(actions.shape), actions)


def _nested_decoder(actions: ActionSpec, finish: Finish) -> Callable[[Any], Any]:
    decoders = [decoder(part, finish) for part in actions.parts]
    ends = list(itertools.accumulate((part.size for part in actions.parts), initial=0))

    def decode(choice: Any) -> Any:
        parts = [own(choice[ends[n] : ends[n + 1]]) for n, own in enumerate(decoders)]
        return dict(zip(actions.keys, parts, strict=True)) if actions.kind == "dict" else (*parts,)

    return decode


def _counter(actions: ActionSpec) -> Callable[[Any], Any]:
    # Unsigned offsets past 2**63 wrap around here, and back again in the action's own dtype.
    first = np.array([int(x) % 2**64 for x in actions.offset], np.uint64).astype(np.int64)
    return lambda choice: choice.astype(int) + first


def _continuous_decoder(actions: ActionSpec) -> Callable[[Any], Any]:
    offset, scale = np.array(actions.offset), np.array(actions.scale)
    whole = np.dtype(actions.dtype).kind != "f"
    floats = np.finfo("float16" if actions.dtype == "float16" else "float32")
    largest = _LARGEST_WHOLE if whole else float(floats.max)
    low = np.array([-largest if x is None else x for x in actions.low])
    high = np.array([largest if x is None else x for x in actions.high])
    if whole:
        low, high = low.clip(min=-largest), high.clip(max=largest)

    def decode(choice: Any) -> Any:
        xp = choice.__array_namespace__()
        if actions.unbounded:
            choice = xp.where(np.array(actions.unbounded), xp.sinh(choice), choice)
        action = xp.clip(offset + scale * choice, low, high)
        return xp.round(action) if whole else action

    return decode


@functools.cache
def env_decoder(actions: ActionSpec) -> Callable[[Any], Any]:
    """From a choice to the action as a Gymnasium environment expects it."""

    def finish(action: np.ndarray, part: ActionSpec) -> Any:
        typed = action.astype(part.dtype)
        return int(typed) if part.kind == "discrete" else typed

    if actions.kind == "discrete":
        first = int(actions.offset[0])
        return lambda choice: int(choice) + first
    decode = decoder(actions, finish)
    return lambda choice: decode(np.asarray(choice, np.float64))


def to_env_action(actions: ActionSpec, choice: Any) -> Any:
    return env_decoder(actions)(choice)
