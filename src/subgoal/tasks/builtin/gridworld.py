"""The thesis's gridworld and four rooms: collect coloured goals in order, seeing a window."""

from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from subgoal.tasks.builtin.catalogue import GridSettings
from subgoal.tasks.builtin.drawing import BLACK, BLUE, CYAN, GREEN, GREY, RED, WHITE, draw_cells
from subgoal.tasks.jax_env import JaxEnv, Outcome
from subgoal.tasks.task import Goal, Task

SIDE, PIXELS, OBSTACLES = 11, 44, 2
NOWHERE = -1
GOAL_COLOURS = {"blue": BLUE, "green": GREEN, "cyan": CYAN}
_MOVES = np.array([-SIDE, SIDE, -1, 1])  # up, down, left, right


class GridState(NamedTuple):
    """Cells are numbered row by row."""

    agent: Int[Array, ""]
    obstacles: Int[Array, " obstacles"]
    goals: Int[Array, " goals"]
    """A collected goal is `NOWHERE`."""
    order: Int[Array, " goals"]
    in_order: Bool[Array, ""]
    touched: Int[Array, ""]
    """The goal that the last move collected, or `NOWHERE`."""
    bumped: Bool[Array, ""]
    started: Bool[Array, ""]


class Gridworld(JaxEnv):
    def __init__(self, settings: GridSettings, walls: np.ndarray) -> None:
        self.settings, self.max_steps, self.walls = settings, settings.max_steps, walls.ravel()
        self.action_space = gym.spaces.Discrete(4)
        self.palette = np.array([GREY, RED, *GOAL_COLOURS.values()][: 2 + settings.goals])
        side = settings.view or SIDE
        if settings.observation == "pixels":
            self.observation_space = gym.spaces.Box(0, 255, (PIXELS, PIXELS, 3), np.uint8)
        else:
            channels = 2 + settings.goals + (settings.view == 0) + settings.cued * settings.goals
            self.observation_space = gym.spaces.Box(0, 1, (side, side, channels), np.float32)

    def reset(self, key: PRNGKeyArray) -> GridState:
        count = self.settings.goals
        draws = jax.random.uniform(key, (1 + OBSTACLES + 2 * count,))
        cells = jnp.zeros(0, int)
        for draw in draws[:-count]:
            cells = jnp.append(cells, self._free_cell(cells, draw))
        return GridState(
            agent=cells[0],
            obstacles=cells[1 : 1 + OBSTACLES],
            goals=cells[1 + OBSTACLES :],
            order=jnp.argsort(draws[-count:]) if self.settings.cued else jnp.arange(count),
            in_order=jnp.bool(True),
            touched=jnp.int32(NOWHERE),
            bumped=jnp.bool(False),
            started=jnp.bool(False),
        )

    def step(self, state: GridState, action: Array, key: PRNGKeyArray) -> Outcome:
        target = state.agent + jnp.asarray(_MOVES)[action]
        agent = jnp.where(jnp.asarray(self.walls)[target], state.agent, target)
        hit, collected = state.obstacles == agent, state.goals == agent
        taken = jnp.concatenate([state.obstacles, state.goals])
        touched = jnp.where(collected.any(), collected.argmax(), NOWHERE)
        due = state.order[jnp.sum(state.goals == NOWHERE)]
        state = state._replace(
            agent=agent,
            obstacles=jnp.where(
                hit, self._free_cell(taken, jax.random.uniform(key)), state.obstacles
            ),
            goals=jnp.where(collected, NOWHERE, state.goals),
            in_order=state.in_order & ((touched == NOWHERE) | (touched == due)),
            touched=touched,
            bumped=hit.any(),
            started=jnp.bool(True),
        )
        reward = _rewards(state)["extrinsic"] - state.bumped
        return Outcome(state, reward, jnp.all(state.goals == NOWHERE))

    def _free_cell(self, taken: Array, draw: Array) -> Array:
        """The floor cell, of those not taken, that a uniform draw in [0, 1) selects."""
        floor = np.flatnonzero(~self.walls)
        on_floor = taken != NOWHERE
        rank = (draw * (len(floor) - on_floor.sum())).astype(int)
        taken_ranks = jnp.where(
            on_floor, jnp.asarray(np.cumsum(~self.walls) - 1)[taken], len(floor)
        )
        free_before = taken_ranks - jnp.sum(taken_ranks < taken_ranks[:, None], axis=1)
        return jnp.asarray(floor)[rank + jnp.sum(on_floor & (free_before <= rank))]

    def observe(self, state: GridState) -> Array:
        view, cued = self.settings.view, self.settings.cued
        cells = self._window(state.agent) if view else jnp.arange(SIDE**2).reshape(SIDE, SIDE)
        layers, is_agent = self._layers(state, cells), cells == state.agent
        if self.settings.observation == "pixels":
            nearest = np.arange(PIXELS) * len(cells) // PIXELS
            picture = self._colours(layers, is_agent)[nearest][:, nearest]
            return self._paint_cue(picture, state) if cued else picture
        extra = [] if view else [is_agent[..., None]]
        if cued:
            # The goal to take n-th lights the n-th cell of the top row, in a channel of its own.
            cue = (state.order[:, None] == jnp.arange(len(state.order))) & ~state.started
            extra.append(jnp.zeros((*cells.shape, len(cue)), bool).at[0, : len(cue)].set(cue))
        return jnp.concatenate([layers, *extra], axis=-1).astype(jnp.float32)

    def _window(self, agent: Array) -> Array:
        """The cells around the agent. Those beyond the map repeat its border, which is wall."""
        offsets = np.arange(self.settings.view) - self.settings.view // 2
        rows = jnp.clip(agent // SIDE + offsets, 0, SIDE - 1)
        return rows[:, None] * SIDE + jnp.clip(agent % SIDE + offsets, 0, SIDE - 1)

    def _layers(self, state: GridState, cells: Array) -> Bool[Array, "rows columns layers"]:
        cells = cells[..., None]
        obstacle = jnp.any(cells == state.obstacles, axis=-1, keepdims=True)
        return jnp.concatenate([jnp.asarray(self.walls)[cells], obstacle, cells == state.goals], -1)

    def _colours(self, layers: Array, is_agent: Array) -> Array:
        colours = jnp.where(layers.any(-1, keepdims=True), layers @ self.palette, np.array(WHITE))
        return jnp.where(is_agent[..., None], np.array(BLACK), colours).astype(jnp.uint8)

    def _paint_cue(self, picture: Array, state: GridState) -> Array:
        """The order as coloured bars over the top four rows of pixels."""
        bars = state.order[np.arange(PIXELS) * len(state.order) // PIXELS]
        cue = jnp.asarray(self.palette, jnp.uint8)[2 + bars]
        return jnp.where(state.started, picture, picture.at[:4].set(cue))

    def facts(self, state: GridState) -> dict[str, Any]:
        return {
            "touched": state.touched,
            "remaining": state.goals != NOWHERE,
            "success": state.in_order & jnp.all(state.goals == NOWHERE),
            "rewards": _rewards(state),
        }

    def render(self, state: GridState) -> np.ndarray:
        cells = jnp.arange(SIDE**2).reshape(SIDE, SIDE)
        colours = np.array(self._colours(self._layers(state, cells), cells == state.agent))
        if self.settings.view:
            unseen = ~np.isin(cells, self._window(state.agent))
            colours[unseen] = colours[unseen] * 0.75
        return draw_cells(colours)


def _rewards(state: GridState) -> dict[str, Array]:
    touched = state.touched != NOWHERE
    return {
        "classical": (touched & state.in_order).astype(float) - state.bumped,
        "extrinsic": touched * jnp.where(state.in_order, 1.0, 0.01),
    }


def _collect(index: int, name: str, masked: bool) -> Goal:
    return Goal(
        name,
        reached=lambda _, info: info["touched"] == index,
        available=(lambda _, info: info["remaining"][index]) if masked else None,
    )


def _task(settings: GridSettings, walls: np.ndarray) -> Task:
    names = list(GOAL_COLOURS)[: settings.goals]
    goals = [_collect(index, name, settings.mask_collected) for index, name in enumerate(names)]
    return Task(env=Gridworld(settings, walls), goals=goals, success="success")


def _border() -> np.ndarray:
    return np.pad(np.zeros((SIDE - 2, SIDE - 2), bool), 1, constant_values=True)


def gridworld(settings: GridSettings) -> Task:
    return _task(settings, _border())


def four_rooms(settings: GridSettings) -> Task:
    walls = _border()
    walls[5, :] = walls[:, 5] = True
    walls[[3, 7, 5, 5], [5, 5, 3, 7]] = False
    return _task(settings, walls)
