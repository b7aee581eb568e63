"""The paper's grid: visit three landmarks in order, going home after each, then leave."""

from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from subgoal.tasks.builtin.catalogue import LandmarkGridSettings
from subgoal.tasks.builtin.drawing import BLACK, BLUE, CYAN, GREEN, GREY, WHITE, draw_cells
from subgoal.tasks.jax_env import FiniteEnv, Outcome
from subgoal.tasks.task import Goal, Task

SIDE = 5
UP, DOWN, LEFT, RIGHT = range(4)
HOME, OUTSIDE = 0, SIDE * SIDE
LANDMARKS = [row * SIDE + column for row, column in [(1, 4), (3, 3), (4, 1)]]
TOUR = [cell for landmark in LANDMARKS for cell in (landmark, HOME)]
_LABELS = {cell: f"s{number}" for number, cell in enumerate([HOME, *LANDMARKS])} | {OUTSIDE: "out"}


class TourState(NamedTuple):
    cell: Array
    stage: Array
    """How many stops of the tour are done."""


class LandmarkGrid(FiniteEnv):
    """Cells are numbered row by row and seen one-hot. Moving up from home leaves the grid."""

    max_steps = 500

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (OUTSIDE + 1,), np.float32)
        self.action_space = gym.spaces.Discrete(4)

    def starts(self) -> list[tuple[float, TourState]]:
        return [(1.0, TourState(jnp.int32(HOME), jnp.int32(0)))]

    def outcomes(self, state: TourState, action: Array) -> list[tuple[Any, Outcome]]:
        row = jnp.clip(state.cell // SIDE + (action == DOWN) - (action == UP), 0, SIDE - 1)
        column = jnp.clip(state.cell % SIDE + (action == RIGHT) - (action == LEFT), 0, SIDE - 1)
        leaves = (state.cell == HOME) & (action == UP)
        cell = jnp.where(leaves, OUTSIDE, row * SIDE + column)
        stage = state.stage + (cell == jnp.array([*TOUR, -1])[state.stage])
        reward = (leaves & (stage == len(TOUR))).astype(float)
        return [(1.0, Outcome(TourState(cell, stage), reward, leaves))]

    def observe(self, state: TourState) -> Array:
        return jax.nn.one_hot(state.cell, OUTSIDE + 1)

    def facts(self, state: TourState) -> dict[str, Any]:
        return {"success": (state.cell == OUTSIDE) & (state.stage == len(TOUR))}

    def render(self, state: TourState) -> np.ndarray:
        cells = np.array([WHITE] * (OUTSIDE + 1))
        cells[[HOME, *LANDMARKS]] = GREY, BLUE, GREEN, CYAN
        cells[state.cell] = BLACK
        return draw_cells(cells[:OUTSIDE].reshape(SIDE, SIDE, 3))


def _walk_to(name: str, target: int) -> Goal:
    """Row first, then column, so that no walk crosses another landmark."""
    via = HOME if target == OUTSIDE else target

    def script(observation: Any, _: object) -> Any:
        where = observation.__array_namespace__().where
        row, column = divmod(observation.argmax(), SIDE)
        sideways = where(column > via % SIDE, LEFT, where(column < via % SIDE, RIGHT, UP))
        return where(row > via // SIDE, UP, where(row < via // SIDE, DOWN, sideways))[()]

    return Goal(name, reached=lambda observation, _: observation[target] > 0, controller=script)


def _label(observation: Any, _: object) -> str:
    cell = int(observation.argmax())
    return _LABELS.get(cell, f"r{cell // SIDE}c{cell % SIDE}")


def landmark_grid(settings: LandmarkGridSettings) -> Task:
    places = [_walk_to(f"g{number}", cell) for number, cell in enumerate([HOME, *LANDMARKS])]
    return Task(
        env=LandmarkGrid(),
        goals=[*places, _walk_to("exit", OUTSIDE)],
        success="success",
        label=_label,
        choice_limit=settings.limit,
    )
