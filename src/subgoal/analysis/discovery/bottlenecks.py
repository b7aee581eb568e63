"""Finds the narrow passages of a graph by cutting it in two, again and again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from scipy import linalg
from scipy.sparse import csgraph

Links = Bool[np.ndarray, "nodes nodes"]

_WIDEST = 3
_SMALLEST_REGION = 6
_NARROWNESS = 0.67
"""A cut is narrow below this share of the side of a square as large as its smaller region."""
_DIRECTIONS = 3


class Passage(NamedTuple):
    nodes: list[int]
    sides: tuple[int, int]
    """How many nodes lie in the two regions that it joins."""


def find_passages(links: Links) -> Iterator[Passage]:
    """`links` is symmetric and connected, with no loops."""
    regions = [np.arange(len(links))]
    while regions:
        region = regions.pop(0)
        inner = links[np.ix_(region, region)]
        if len(region) < 2 * _SMALLEST_REGION or (inside := _narrowest_cut(inner)) is None:
            continue
        sides = int(inside.sum()), int((~inside).sum())
        crossing = inner & (inside[:, None] != inside)
        for group in _components(inner, crossing.any(axis=0)):
            ends = region[group[inside[group]]], region[group[~inside[group]]]
            # Of the two ends, the doorway is the one that is hemmed in.
            nodes = min(ends, key=lambda end: (len(end), links[end].sum()))
            if len(nodes) <= _WIDEST:
                yield Passage(nodes.tolist(), sides)
        for side in (inside, ~inside):
            regions += (region[group] for group in _components(inner, side))


def _components(links: Links, among: Bool[np.ndarray, " nodes"]) -> list[Int[np.ndarray, " _"]]:
    nodes = np.flatnonzero(among)
    count, labels = csgraph.connected_components(links[np.ix_(nodes, nodes)], directed=False)
    return [nodes[labels == label] for label in range(count)]


def _narrowest_cut(links: Links) -> Bool[np.ndarray, " nodes"] | None:
    """Sweeps along the slowest modes of a random walk (Shi and Malik, 2000)."""
    count, degrees = len(links), links.sum(axis=0)
    laplacian = csgraph.laplacian(links.astype(float), normed=True)
    modes = linalg.eigh(laplacian, subset_by_index=(1, _DIRECTIONS))[1] / np.sqrt(degrees)[:, None]
    smaller = np.minimum(np.arange(1, count), np.arange(count - 1, 0, -1))
    best, inside = np.inf, None
    # On a symmetric map the two slowest are equally slow, and may come out as its diagonals.
    for mode in (*modes.T, modes[:, 0] + modes[:, 1], modes[:, 0] - modes[:, 1]):
        order = np.argsort(mode)
        behind = np.tril(links[np.ix_(order, order)]).sum(axis=1)
        cut = np.cumsum(degrees[order] - 2 * behind)[:-1]
        narrow = (smaller >= _SMALLEST_REGION) & (cut <= _NARROWNESS * np.sqrt(smaller))
        ratios = np.where(narrow, cut / smaller, np.inf)
        if ratios.min() < best:
            best, inside = ratios.min(), np.argsort(order) <= ratios.argmin()
    return inside
