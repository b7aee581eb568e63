"""The paper's corridor inside Doom. The player faces right, and sees only the screen."""

import contextlib
import functools
from typing import Any

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from PIL import Image

from subgoal.tasks.builtin.catalogue import DoomSettings
from subgoal.tasks.builtin.corridor import Corridor, CorridorState, corridor_task
from subgoal.tasks.builtin.doom_engine import ENGINE
from subgoal.tasks.task import Task


def _shrink(screen: np.ndarray, side: int) -> np.ndarray:
    return np.array(Image.fromarray(screen).resize((side, side), Image.Resampling.BOX))


def _frame_space(side: int) -> gym.Space:
    return gym.spaces.Box(0, 255, (side, side, 3), np.uint8)


class StoredDoom(Corridor):
    """A cell looks the same on every visit, so the engine draws each once."""

    def __init__(self, settings: DoomSettings) -> None:
        super().__init__(settings)
        self.observation_space = _frame_space(settings.size)
        with ENGINE:
            self.screens = [ENGINE.look_from(cell).screen for cell in range(settings.length)]
        self.frames = np.stack([_shrink(screen, settings.size) for screen in self.screens])

    def observe(self, state: CorridorState) -> Array:
        return jnp.asarray(self.frames)[state.cell]

    def facts(self, state: CorridorState) -> dict[str, Any]:
        return super().facts(state) | {"cell": state.cell}

    def render(self, state: CorridorState) -> np.ndarray:
        return self.screens[state.cell]


class LiveDoom(gym.Env):
    """Every move puts the player in its cell in the running engine, which draws the frame."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, rules: Corridor, side: int) -> None:
        self._rules, self._side = rules.to_gymnasium(), side
        self.observation_space, self.action_space = _frame_space(side), rules.action_space
        self._using = contextlib.ExitStack()
        self._using.enter_context(ENGINE)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._look(*self._rules.reset(seed=seed))

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        one_hot, reward, terminated, truncated, facts = self._rules.step(action)
        frame, info = self._look(one_hot, facts)
        return frame, reward, terminated, truncated, info

    def _look(self, one_hot: np.ndarray, facts: dict[str, Any]) -> tuple[np.ndarray, dict]:
        cell, self._screen = ENGINE.look_from(int(one_hot.argmax()))
        return _shrink(self._screen, self._side), facts | {"cell": cell}

    def render(self) -> Any:
        return self._screen

    def close(self) -> None:
        self._using.close()


def doom_corridor(settings: DoomSettings) -> Task:
    live = functools.partial(LiveDoom, Corridor(settings), settings.size)
    env = live if settings.live else StoredDoom(settings)
    return corridor_task(env, settings, cell_of=lambda _, info: info["cell"])
