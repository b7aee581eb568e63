"""One program for several seeds. A seed alone gets no axis, which spares its loops a mask."""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PyTree


def side_by_side(seeds: Sequence[Any]) -> list[Sequence[Any]]:
    """Those that share a program. One would leave an accelerator idle, but fills a CPU core."""
    on_cpu = jax.default_backend() == "cpu"
    width = 1 if on_cpu else math.ceil(len(seeds) / jax.local_device_count())
    return [seeds[start : start + width] for start in range(0, len(seeds), width)]


def over_seeds(function: Callable[..., Any], seeds: Array) -> Callable[..., Any]:
    return jax.vmap(function) if seeds.ndim else function


def stack(trees: Sequence[PyTree]) -> PyTree:
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *each: np.stack(each), *trees)


def unstack(tree: PyTree, count: int) -> list[PyTree]:
    return [tree] if count == 1 else [jax.tree.map(itemgetter(n), tree) for n in range(count)]
