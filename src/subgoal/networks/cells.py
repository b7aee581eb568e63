"""One layer for all cells of a grid of codes, so that what is learned of a thing holds anywhere."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.inputs import spread_of
from subgoal.networks.layers import Dense
from subgoal.tasks.spec import ArraySpec

_FEWEST_CELLS = 16
_GAIN = 3
"""Few of a cell's features are far from zero."""
_MARKS = 4
_MARK_GAIN = 1.5


def is_grid(part: ArraySpec) -> bool:
    alike = bool(part.frequencies) and len(part.scale) == 1
    return alike and len(part.shape) in (2, 3) and math.prod(part.shape[:2]) >= _FEWEST_CELLS


class CellLayer(eqx.Module):
    """Gives features for each cell, and their largest over all cells."""

    dense: Dense
    part: ArraySpec = eqx.field(static=True)

    def __init__(self, part: ArraySpec, width: int, *, key: PRNGKeyArray) -> None:
        self.part = part
        self.dense = Dense(_per_cell(part), width, _GAIN, key=key)

    def __call__(self, grids: Float[Array, "frames ..."]) -> Float[Array, "frames rows width"]:
        return _with_largest(self.dense(_by_cell(self.part, grids)))


class Marks(eqx.Module):
    """The same, with weights that a condition writes: an argument, or the gist of a text.

    So "the red key" can light up wherever it lies.
    """

    weights: Dense
    part: ArraySpec = eqx.field(static=True)

    def __init__(self, part: ArraySpec, condition: int, *, key: PRNGKeyArray) -> None:
        self.part = part
        self.weights = Dense(condition, (_per_cell(part) + 1) * _MARKS, _MARK_GAIN, key=key)

    @property
    def size(self) -> int:
        """For one frame."""
        return (math.prod(self.part.shape[:2]) + 1) * _MARKS

    def __call__(self, grids: Float[Array, "frames ..."], condition: Array) -> Array:
        weights = self.weights(condition).reshape(-1, _MARKS)
        marks = _by_cell(self.part, grids) @ weights[:-1] + weights[-1] / _GAIN
        return _with_largest(jax.nn.relu(marks))


def _per_cell(part: ArraySpec) -> int:
    return part.features // math.prod(part.shape[:2])


def _by_cell(part: ArraySpec, grids: Array) -> Float[Array, "frames cells features"]:
    usual = np.array(part.frequencies, "float32").reshape(-1, _per_cell(part))
    # Inputs come scaled cell by cell. A shared layer needs a code to weigh the same in all.
    return grids.reshape(-1, *usual.shape) * (spread_of(usual) / spread_of(usual.mean(axis=0)))


def _with_largest(features: Array) -> Array:
    return jnp.concatenate([features, features.max(axis=1, keepdims=True)], axis=1)
