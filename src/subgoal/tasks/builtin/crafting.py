"""A task with three levels: moves lead to stations, stations make items, items fill an order."""

from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from subgoal.tasks.builtin.catalogue import CraftingSettings
from subgoal.tasks.builtin.drawing import BLACK, BLUE, CYAN, GREEN, GREY, RED, WHITE, draw_cells
from subgoal.tasks.jax_env import JaxEnv, Outcome
from subgoal.tasks.task import Goal, Task

SIDE, NONE = 7, -1
STATIONS = {"forest": (1, 1), "mine": (1, 5), "bench": (3, 3), "river": (5, 1), "forge": (5, 5)}
RECIPES = {
    "raft": ("forest", "bench", "river"),
    "axe": ("mine", "forge", "bench"),
    "pot": ("river", "forest", "forge"),
}
_CELLS = np.array(list(STATIONS.values()))
_STEPS = np.array([[list(STATIONS).index(name) for name in each] for each in RECIPES.values()])
_MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_COLOURS = [GREEN, GREY, CYAN, BLUE, RED]


class CraftingState(NamedTuple):
    cell: Int[Array, " 2"]
    visited: Int[Array, " 3"]
    """The latest stations since an item was made, oldest first and without repeats in a row."""
    made: Int[Array, ""]
    """The item that the last move made, or `NONE`."""
    order: Int[Array, " items"]
    filled: Int[Array, ""]


class Crafting(JaxEnv):
    """The agent sees its row, its column, the order and what it has just made. How far a recipe
    or the order has come, it must remember."""

    def __init__(self, settings: CraftingSettings) -> None:
        self.items, self.max_steps = settings.items, settings.max_steps
        features = 2 * SIDE + (self.items + 1) * len(RECIPES)
        self.observation_space = gym.spaces.Box(0, 1, (features,), np.float32)
        self.action_space = gym.spaces.Discrete(4)

    def reset(self, key: PRNGKeyArray) -> CraftingState:
        draws = jax.random.uniform(key, (2 + self.items,))
        cell, order = (draws[:2] * SIDE).astype(int), (draws[2:] * len(RECIPES)).astype(int)
        return CraftingState(cell, jnp.full(3, NONE, int), jnp.int32(NONE), order, jnp.int32(0))

    def step(self, state: CraftingState, action: Array, key: PRNGKeyArray) -> Outcome:
        cell = jnp.clip(state.cell + jnp.asarray(_MOVES)[action], 0, SIDE - 1)
        station = _row_of(_CELLS, cell)
        arrived = (station != NONE) & (station != state.visited[-1])
        visited = jnp.where(arrived, jnp.append(state.visited[1:], station), state.visited)
        made = _row_of(_STEPS, visited)
        wanted = made == state.order[state.filled]
        filled = state.filled + wanted
        state = CraftingState(
            cell, jnp.where(made == NONE, visited, NONE), made, state.order, filled
        )
        return Outcome(state, wanted.astype(float), filled == self.items)

    def observe(self, state: CraftingState) -> Array:
        items = jax.nn.one_hot(jnp.append(state.order, state.made), len(RECIPES))
        return jnp.append(jax.nn.one_hot(state.cell, SIDE), items)

    def facts(self, state: CraftingState) -> dict[str, Any]:
        return {
            "station": _row_of(_CELLS, state.cell),
            "made": state.made,
            "order": state.order,
            "success": state.filled == self.items,
        }

    def render(self, state: CraftingState) -> np.ndarray:
        cells = np.full((SIDE, SIDE, 3), WHITE)
        cells[tuple(_CELLS.T)], cells[tuple(state.cell)] = _COLOURS, BLACK
        return draw_cells(cells)


def _row_of(table: np.ndarray, row: Array) -> Array:
    equal = jnp.all(table == row, axis=1)
    return jnp.where(equal.any(), equal.argmax(), NONE)


def _goal(name: str, fact: str, number: int) -> Goal:
    return Goal(name, lambda _, info: info[fact] == number, over=RECIPES.get(name, ()))


def crafting(settings: CraftingSettings) -> Task:
    stations = [_goal(name, "station", number) for number, name in enumerate(STATIONS)]
    items = [_goal(name, "made", number) for number, name in enumerate(RECIPES)]
    return Task(env=Crafting(settings), goals=[*stations, *items], success="success")
