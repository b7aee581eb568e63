"""The crafting task, against its rules stated over again."""

import numpy as np
from hypothesis import given, strategies as st

import subgoal

CELLS = {"f": (1, 1), "m": (1, 5), "b": (3, 3), "r": (5, 1), "g": (5, 5)}
RECIPES = ["fbr", "mgb", "rfg"]
TASK = subgoal.find_task("crafting", {"items": 2, "max_steps": 999})


def walk(cell, target):
    rows, columns = np.subtract(target, cell)
    for action, step, count in [
        (int(rows > 0), (np.sign(rows), 0), rows),
        (2 + int(columns > 0), (0, np.sign(columns)), columns),
    ]:
        for _ in range(abs(count)):
            cell = tuple(np.add(cell, step))
            yield action, cell


@given(st.integers(0, 99), st.lists(st.sampled_from([*RECIPES, *CELLS]), min_size=4, max_size=8))
def test_three_stations_in_a_row_make_an_item_and_the_order_is_filled_in_turn(seed, route):
    env, stations = TASK.make_env(), {cell: letter for letter, cell in CELLS.items()}
    seen, info = env.reset(seed=seed)
    cell, wanted, visited = (seen[:7].argmax(), seen[7:14].argmax()), info["order"].tolist(), ""
    for letter in "".join(route):
        for action, cell in walk(cell, CELLS[letter]):  # noqa: B020
            seen, reward, ended, _, info = env.step(action)
            if cell in stations and not visited.endswith(stations[cell]):
                visited += stations[cell]
            made = RECIPES.index(visited[-3:]) if visited[-3:] in RECIPES else -1
            visited = visited if made < 0 else ""
            due = made == wanted[0]
            wanted = wanted[due:]
            assert (info["made"], reward, ended) == (made, due, not wanted)
            assert seen[-3:].tolist() == [made == item for item in range(3)]
            if ended:
                return
