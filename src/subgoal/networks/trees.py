"""Trees of arrays. Zeros are NumPy's, so that starting a run compiles nothing."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree


def zeros(dtype: str, *axes: int) -> Any:
    return np.zeros(axes, dtype)


def zeros_like(tree: PyTree, *axes: int) -> PyTree:
    """With more `axes` in front of each array."""
    return jax.tree.map(lambda leaf: np.zeros((*axes, *leaf.shape), leaf.dtype), tree)


def shapes_of(tree: PyTree, *axes: int) -> PyTree:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*axes, *leaf.shape), leaf.dtype), tree)


def select(condition: Any, if_true: PyTree, if_false: PyTree) -> PyTree:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def with_row(tree: PyTree, place: int, row: PyTree) -> PyTree:
    """Each array with the `row` at that `place` of its first axis. It needs no scatter."""

    def put(old: Any, new: Any) -> Any:
        return jnp.concatenate([old[:place], jnp.asarray(new, old.dtype)[None], old[place + 1 :]])

    return jax.tree.map(put, tree, row)


def as_real(tree: PyTree) -> PyTree:
    """With a pair in place of each complex array, such as a linear recurrent memory's state."""
    return jax.tree.map(lambda x: (x.real, x.imag) if np.iscomplexobj(x) else x, tree)


def from_real(like: PyTree, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda x, y: jax.lax.complex(*y) if np.iscomplexobj(x) else y, like, tree)


class Filtered(eqx.Module):
    """A tree whose only leaves are its arrays. Equinox layers also hold functions and numbers."""

    weights: PyTree
    constants: tuple[tuple[Any, ...], Any] = eqx.field(static=True)

    def __init__(self, tree: PyTree) -> None:
        self.weights, rest = eqx.partition(tree, eqx.is_array)
        leaves, structure = jax.tree.flatten(rest)
        self.constants = tuple(leaves), structure

    @property
    def tree(self) -> PyTree:
        leaves, structure = self.constants
        return eqx.combine(self.weights, structure.unflatten(leaves)) if leaves else self.weights
