"""Errands, Office and Craft, against their rules stated over again."""

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st

import subgoal

MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
STATIONS = [(0, 0), (0, 4), (0, 8), (4, 1), (4, 7), (8, 0), (8, 4), (8, 8)]
TASKS = {
    name: subgoal.find_task(name, {"max_steps": 9999}) for name in ("errands", "office", "craft")
}
ENVS = {name: task.make_env() for name, task in TASKS.items() if name != "craft"}


def walk(env, seen, target):
    """In a world without walls."""
    rows, columns = np.subtract(target, seen[:2])
    for action in [int(rows > 0)] * abs(rows) + [2 + int(columns > 0)] * abs(columns):
        yield env.step(action)


@given(st.integers(0, 99), st.lists(st.integers(0, 7), min_size=5, max_size=20))
def test_errands_pays_once_the_order_is_a_subsequence_of_the_stations_entered(seed, route):
    seen, _ = ENVS["errands"].reset(seed=seed)
    order = seen[2:].tolist()
    left = list(order)
    assert seen[:2].tolist() == [4, 4]
    assert len(set(order)) == 3
    for station in [*route, *order]:
        for seen, reward, ended, _, info in walk(ENVS["errands"], seen, STATIONS[station]):  # noqa: B020
            at = STATIONS.index(cell) if (cell := tuple(seen[:2])) in STATIONS else -1
            left = left[at == left[0] :]
            assert (info["at"], reward, ended) == (at, not left, not left)
            assert seen[2:].tolist() == order
            if ended:
                return
    pytest.fail("The order was walked, and nothing ended.")


def test_the_office_has_the_published_walls():
    """In the source's terms: x from the left, and y from the bottom."""
    doors = {frozenset([(x, y), (x + 1, y)]) for x in (2, 5, 8) for y in (1, 7)}
    doors |= {frozenset([(x, 5), (x, 6)]) for x in (1, 4, 7, 10)}
    doors |= {frozenset([(x, 2), (x, 3)]) for x in (1, 10)}
    for row, column, action in np.ndindex(9, 12, 4):
        here = column, 8 - row
        there = here[0] + MOVES[action][1], here[1] - MOVES[action][0]
        same_room = (here[0] // 3, here[1] // 3) == (there[0] // 3, there[1] // 3)
        is_open = same_room or frozenset([here, there]) in doors
        assert TASKS["office"].env.open[row, column, action] == is_open


COFFEE_THEN_OFFICE = "luuluuruurrdrdd"


@pytest.mark.parametrize(
    ("job", "route", "outcome"),
    [(0, COFFEE_THEN_OFFICE, (1, True)), (1, COFFEE_THEN_OFFICE, (0, False)), (0, "rr", (0, True))],
    ids=["delivered", "another job", "into a plant"],
)
def test_an_office_episode(job, route, outcome):
    assert any(ENVS["office"].reset(seed=seed)[0][2] == job for seed in range(99))
    steps = [ENVS["office"].step("udlr".index(move))[1:3] for move in route]
    assert steps == [(0, False)] * (len(route) - 1) + [outcome]


@pytest.mark.parametrize(
    ("route", "paid"),
    [
        (["wood", "workbench", "iron", "toolshed"], True),
        (["iron", "wood", "workbench", "toolshed"], True),
        (["workbench", "wood", "iron", "toolshed"], False),
        (["wood", "workbench", "toolshed", "iron"], False),
    ],
)
def test_an_axe_needs_a_stick_and_iron_in_either_order_and_then_the_toolshed(route, paid):
    env, names = TASKS["craft"].env, [goal.name for goal in TASKS["craft"].goals]
    state = next(s for n in range(99) if (s := env.reset(jax.random.key(n))).job == 6)
    for name in route:
        # Set down beside it, so that nothing else lies on the way.
        row, column = np.argwhere(env.place == names.index(name))[-1]
        state, reward, _ = env.step(state._replace(cell=np.array([row - 1, column])), 1, None)
        assert names[env.facts(state)["at"]] == name
    assert reward == paid
