"""Reads an action space, and turns a network's choice into an action of that space."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from subgoal.errors import UsageError
from subgoal.settings.outline import Actions

MAX_ACTIONS = 100_000


def read_actions(space: spaces.Space) -> Actions:
    def record(kind: Any, offset: Any, scale: Any, **bounds: Any) -> Actions:
        assert space.shape is not None
        offset, scale = (
            tuple(np.broadcast_to(values, space.shape).astype(float).ravel().tolist())
            for values in (offset, scale)
        )
        if (len(scale) if kind == "continuous" else sum(scale)) > MAX_ACTIONS:
            raise UsageError(f"The action space has over {MAX_ACTIONS:,} choices. Factor it.")
        shape, dtype = tuple(map(int, space.shape)), str(space.dtype)
        return Actions(kind=kind, shape=shape, dtype=dtype, offset=offset, scale=scale, **bounds)

    if isinstance(space, spaces.Discrete):
        return record("discrete", space.start, space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return record("multi-discrete", space.start, space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return record("multi-discrete", 0, 2)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        bounded = space.bounded_below & space.bounded_above
        low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
        limits = {
            name: tuple(float(x) if np.isfinite(x) else None for x in getattr(space, name).flat)
            for name in ("low", "high")
        }
        return record("continuous", (low + high) / 2, (high - low) / 2, **limits)
    raise UsageError(
        f"The action space {space} is not supported. Wrap the environment in a "
        "gymnasium.ActionWrapper with Discrete, MultiDiscrete, MultiBinary or float Box actions."
    )


@functools.cache
def decoder(actions: Actions) -> Callable[[Any], Any]:
    """From a choice to an action. It works on NumPy arrays and on traced ones."""
    offset, scale = np.array(actions.offset), np.array(actions.scale)
    if actions.kind == "discrete":
        return lambda choice, first=int(offset[0]): choice + first  # type: ignore[misc]
    if actions.kind == "multi-discrete":
        return lambda choice: (choice.astype(int) + offset.astype(int)).reshape(actions.shape)
    low = np.array([-np.inf if x is None else x for x in actions.low])
    high = np.array([np.inf if x is None else x for x in actions.high])
    return lambda choice: (offset + scale * choice).clip(low, high).reshape(actions.shape)


def to_env_action(actions: Actions, choice: Any) -> Any:
    """The action as a Gymnasium environment expects it."""
    if actions.kind == "discrete":
        return decoder(actions)(int(choice))
    return decoder(actions)(np.asarray(choice)).astype(actions.dtype)
