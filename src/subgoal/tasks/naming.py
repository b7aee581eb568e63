"""What a grammar calls an observation. Exported agents run this too, so it needs only NumPy."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

_LONGEST_SPELT = 6


def observation_name(observation: Any, parts: Sequence[np.ndarray]) -> str:
    """A few numbers are spelt out. Anything else gets a checksum of its converted `parts`."""
    flat = not isinstance(observation, tuple) or all(map(np.isscalar, observation))
    values = np.asarray(observation if flat else None)
    if values.ndim <= 1 and values.dtype.kind in "biuf":
        if values.size > 1 and values[values != 0].tolist() == [1]:
            return f"s{values.argmax()}"
        if values.size <= _LONGEST_SPELT:
            return "s" + "_".join(str(value + 0).removesuffix(".0") for value in values.flat)
    return "o" + hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:6]
