"""The layer that all cells of a grid share."""

import jax
import numpy as np

from subgoal import InputSpec
from subgoal.networks.cells import CellLayer, is_grid
from subgoal.tasks.spec import ArraySpec


def test_a_code_changes_the_same_features_in_a_cell_where_it_is_rare_and_one_where_it_is_common():
    usual = np.random.default_rng(0).dirichlet(np.ones(3), 16)
    part = ArraySpec((), "categories", (4, 4), "uint8", scale=(3.0,), frequencies=tuple(usual.flat))
    layer = CellLayer(part, 5, key=jax.random.key(0))

    def features(lit):
        grid = 2 * np.isin(np.arange(16), lit).reshape(1, 4, 4)
        return layer(*InputSpec((part,), 1, 0).read((grid,), np.zeros(0)).observation)[0]

    change = features([3, 9]) - features([])
    assert is_grid(part)
    assert np.flatnonzero(np.abs(change[:16]).sum(axis=1)).tolist() == [3, 9]
    np.testing.assert_allclose(change[3], change[9], atol=1e-5)
