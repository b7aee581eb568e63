"""Blank arrays and their shapes. They are NumPy's, so that starting a run compiles nothing."""

from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree


def zeros(dtype: str, *axes: int) -> Any:
    return np.zeros(axes, dtype)


def zeros_like(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), tree)


def widen(tree: PyTree, *axes: int) -> PyTree:
    """The shapes of a tree's arrays, with more axes in front."""
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*axes, *leaf.shape), leaf.dtype), tree)
