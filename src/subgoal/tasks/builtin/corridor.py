"""The paper's corridor: enter the last cell `visits` times, then leave by the first."""

from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from subgoal.tasks.builtin.catalogue import CorridorSettings
from subgoal.tasks.builtin.drawing import BLACK, BLUE, GREEN, WHITE, draw_cells
from subgoal.tasks.jax_env import FiniteEnv, Outcome
from subgoal.tasks.task import Function, Goal, Task


class CorridorState(NamedTuple):
    cell: Array
    visits: Array


class Corridor(FiniteEnv):
    """Action 0 moves left and action 1 moves right. The cell is seen one-hot."""

    max_steps = 500

    def __init__(self, settings: CorridorSettings) -> None:
        self.settings = settings
        self.observation_space = gym.spaces.Box(0, 1, (settings.length,), np.float32)
        self.action_space = gym.spaces.Discrete(2)

    def starts(self) -> list[tuple[float, CorridorState]]:
        return [(1.0, CorridorState(jnp.int32(self.settings.length // 2), jnp.int32(0)))]

    def outcomes(self, state: CorridorState, action: Array) -> list[tuple[Any, Outcome]]:
        meant = self._move(state, jnp.where(action == 1, 1, -1))
        if not (slip := self.settings.slip):
            return [(1.0, meant)]
        return [(1 - slip, meant), (slip, self._move(state, -1))]

    def _move(self, state: CorridorState, by: Array | int) -> Outcome:
        last, needed = self.settings.length - 1, self.settings.visits
        cell = jnp.clip(state.cell + by, 0, last)
        # Counting no further than is needed keeps the set of states finite.
        visits = jnp.minimum(state.visits + ((cell == last) & (state.cell < last)), needed)
        reward = (cell == 0) * jnp.where(visits == needed, 1.0, 0.01)
        return Outcome(CorridorState(cell, visits), reward, cell == 0)

    def observe(self, state: CorridorState) -> Array:
        return jax.nn.one_hot(state.cell, self.settings.length)

    def facts(self, state: CorridorState) -> dict[str, Any]:
        return {"success": (state.cell == 0) & (state.visits == self.settings.visits)}

    def render(self, state: CorridorState) -> np.ndarray:
        cells = np.array([[GREEN, *[WHITE] * (self.settings.length - 2), BLUE]])
        cells[0, state.cell] = BLACK
        return draw_cells(cells)


def corridor_task(env: Any, settings: CorridorSettings, cell_of: Function) -> Task:
    def walk_to(cell: int) -> Goal:
        return Goal(
            f"g{cell}",
            reached=lambda *step: cell_of(*step) == cell,
            controller=lambda *step: 1 * (cell_of(*step) < cell),
        )

    return Task(
        env=env,
        goals=[walk_to(cell) for cell in range(settings.length)],
        success="success",
        label=lambda *step: f"s{cell_of(*step)}",
        choice_limit=settings.limit,
    )


def corridor(settings: CorridorSettings) -> Task:
    return corridor_task(Corridor(settings), settings, lambda observation, _: observation.argmax())
