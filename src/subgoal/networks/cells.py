"""One layer for all cells of a grid of codes, so that what is learned of a thing holds anywhere."""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.inputs import spread_of
from subgoal.networks.layers import Dense
from subgoal.tasks.spec import ArraySpec

_FEWEST_CELLS = 16
_GAIN = 3
"""Few of a cell's features are far from zero."""


def is_grid(part: ArraySpec) -> bool:
    alike = bool(part.frequencies) and len(part.scale) == 1
    return alike and len(part.shape) in (2, 3) and math.prod(part.shape[:2]) >= _FEWEST_CELLS


class CellLayer(eqx.Module):
    """Gives features for each cell, and their largest over all cells."""

    dense: Dense
    part: ArraySpec = eqx.field(static=True)

    def __init__(self, part: ArraySpec, width: int, *, key: PRNGKeyArray) -> None:
        self.part = part
        self.dense = Dense(part.features // math.prod(part.shape[:2]), width, _GAIN, key=key)

    def __call__(self, grids: Float[Array, "frames ..."]) -> Float[Array, "frames rows width"]:
        usual = np.array(self.part.frequencies, "float32").reshape(-1, len(self.dense.weight))
        # Inputs come scaled cell by cell. A shared layer needs a code to weigh the same in all.
        even = grids.reshape(-1, *usual.shape) * (spread_of(usual) / spread_of(usual.mean(axis=0)))
        features = self.dense(even)
        return jnp.concatenate([features, features.max(axis=1, keepdims=True)], axis=1)
