"""`vmap` over seeds: one seed's program for several at once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree


@dataclass(frozen=True)
class SeedAxis:
    """Gives trees a leading axis of seeds. One seed gets none, which spares its loops a mask."""

    width: int

    def map(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function if self.width == 1 else jax.vmap(function)

    def stack(self, trees: Sequence[PyTree]) -> PyTree:
        return trees[0] if self.width == 1 else jax.tree.map(lambda *each: np.stack(each), *trees)

    def repeat(self, tree: PyTree) -> PyTree:
        if self.width == 1:
            return tree
        return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (self.width, *leaf.shape)), tree)

    def pick(self, tree: PyTree, index: int) -> PyTree:
        return tree if self.width == 1 else jax.tree.map(lambda leaf: leaf[index], tree)


def seeds_per_program(seeds: int) -> int:
    """One seed leaves an accelerator idle. On a CPU, seeds take turns on the cores instead."""
    if jax.default_backend() == "cpu":
        return 1
    return math.ceil(seeds / jax.local_device_count())
