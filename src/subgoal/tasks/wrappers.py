"""What the wrappers around a user's environment say about it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from subgoal.errors import FAILURES, UsageError
from subgoal.settings.records import TrainingSettings
from subgoal.tasks.observations import declared_parts
from subgoal.tasks.spaces import pick

_RESETS_COMPARED = 8
_SETTLED = 0.1
_STOCK = ("gymnasium", "subgoal")
_MEND = "Remove it: subgoal scales observations and values itself, and saves that with the run."


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """Outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def time_limit(env: gym.Env) -> int | None:
    """The most steps that an episode is declared to take."""
    bare: Any = env.unwrapped
    limits = [
        w._max_episode_steps for w in wrappers_of(env) if isinstance(w, gym.wrappers.TimeLimit)
    ]
    if hasattr(bare, "ale") and (frames := bare.ale.getInt("max_num_frames_per_episode")):
        limits.append(-(-frames // int(np.min(getattr(bare, "_frameskip", 1)))))
    # An attribute may mean something else, so it only ever lifts the usual cap.
    own = [getattr(bare, name, None) for name in ("max_steps", "max_episode_steps")]
    longer = [
        n for n in own if isinstance(n, int | np.integer) and n > TrainingSettings().max_steps
    ]
    return min(map(int, limits or longer), default=None)


@contextlib.contextmanager
def refusing_running_statistics(env: gym.Env) -> Iterator[None]:
    """Around some play. Every copy of a normalising wrapper has statistics of its own, and none
    is saved, so an agent would be evaluated and used on numbers that it has never seen."""
    for wrapper in wrappers_of(env):
        stock = isinstance(
            wrapper, gym.wrappers.NormalizeObservation | gym.wrappers.NormalizeReward
        )
        if stock and wrapper.update_running_mean:  # type: ignore[attr-defined]
            raise _refusal(wrapper)
    own = [w for w in wrappers_of(env) if type(w).__module__.split(".")[0] not in _STOCK]
    if not own:
        yield
        return
    inner, outer = _first_observation(env.unwrapped), _first_observation(env)
    before = list(map(_floats, own))
    yield
    later = _first_observation(env)
    drifted = [w for w, floats in zip(own, before, strict=True) if _floats(w) != floats]
    if not (drifted and inner.size and (drift := _distance(outer, later))):
        return
    # Noise would differ again at each reset. Statistics of many steps hardly move.
    again = (_distance(later, _first_observation(env)) for _ in range(_RESETS_COMPARED))
    settled = all(distance < _SETTLED * drift for distance in again)
    if settled and np.array_equal(inner, _first_observation(env.unwrapped)):
        raise _refusal(drifted[0])


def _refusal(wrapper: gym.Wrapper) -> UsageError:
    return UsageError(
        f"The wrapper {type(wrapper).__name__} keeps running statistics, as NormalizeObservation "
        f"does. A new copy starts without them, so a trained agent would not play the same. {_MEND}"
    )


def _first_observation(env: gym.Env) -> np.ndarray:
    """As one vector. It is empty for an environment that cannot be read without its wrappers."""
    try:
        observation = env.reset(seed=0)[0]
        parts = declared_parts(env.observation_space)
        return np.hstack([np.ravel(pick(observation, part.path)) for part in parts], dtype=float)
    except FAILURES:
        return np.zeros(0)


def _floats(holder: object, depth: int = 1) -> list[bytes]:
    """Those among its attributes, and among theirs."""
    found = []
    for value in getattr(holder, "__dict__", {}).values():
        if isinstance(value, float | np.ndarray | np.floating):
            found.append(np.asarray(value).tobytes())
        elif depth and not isinstance(value, gym.Env | gym.Space):
            found += _floats(value, depth - 1)
    return found


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.abs(one - other).max(initial=0)) if one.shape == other.shape else 0
