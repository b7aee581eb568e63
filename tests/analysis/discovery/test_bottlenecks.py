import numpy as np
from hypothesis import given, strategies as st

from subgoal.analysis.discovery.bottlenecks import find_passages

SIDES = st.integers(4, 7)


def passages(floor, seed=0):
    cells = np.random.default_rng(seed).permutation(np.argwhere(floor))
    links = abs(cells[:, None] - cells).sum(axis=-1) == 1
    return sorted(sorted(cells[passage.nodes].tolist()) for passage in find_passages(links))


@given(SIDES, SIDES, SIDES, SIDES, st.integers(0, 10**6))
def test_the_passages_of_any_four_rooms_are_its_doorways(top, bottom, left, right, seed):
    rng = np.random.default_rng(seed)
    floor = np.ones((top + 1 + bottom, left + 1 + right), bool)
    floor[top] = floor[:, left] = False
    doorways = [
        [rng.integers(top - 1), left],
        [top + 2 + rng.integers(bottom - 1), left],
        [top, rng.integers(left - 1)],
        [top, left + 2 + rng.integers(right - 1)],
    ]
    floor[*np.transpose(doorways)] = True
    assert passages(floor, seed) == sorted([doorway] for doorway in doorways)


@given(st.integers(4, 12), st.integers(4, 12))
def test_an_open_room_has_none(rows, columns):
    assert passages(np.ones((rows, columns), bool)) == []


def test_a_wide_doorway_is_one_passage():
    floor = np.ones((6, 13), bool)
    floor[:2, 6] = floor[4:, 6] = False
    assert passages(floor) == [[[2, 6], [3, 6]]]
