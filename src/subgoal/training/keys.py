"""Random numbers are addressed by stream, seed and count, so there is no generator to carry."""

from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from subgoal.compiling import as_key

_STREAMS = ("acting", "environment", "learning", "evaluation", "weights")


def key_for(stream: str, seed: Any, count: Any) -> PRNGKeyArray:
    """Outside a program, it compiles nothing."""
    xp: Any = jax.numpy if isinstance(seed, jax.core.Tracer) else np
    number = xp.asarray(count).astype("uint32")[None] * len(_STREAMS) + _STREAMS.index(stream)
    return as_key(xp.append(xp.asarray(seed).astype("uint32"), number))


def env_seeds(stream: str, seed: int, ticks: int, count: int) -> list[int]:
    entropy = np.random.SeedSequence([_STREAMS.index(stream), seed, ticks])
    return (entropy.generate_state(count) >> 1).tolist()
