"""The first room of Montezuma's Revenge, seen through a window that follows the player."""

import functools
import threading
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from PIL import Image

from subgoal.errors import import_extra
from subgoal.tasks.builtin.catalogue import MontezumaSettings
from subgoal.tasks.task import Goal, Info, Task

PIXELS, ACTIONS, FRAMES_PER_MOVE = 44, 18, 4
_X, _Y, _DEATH_COUNTDOWN, _LIVES, _INVENTORY, _OBJECTS = 42, 43, 55, 58, 65, 66
"""Addresses in the console's memory."""
_KEY, _BOTH_DOORS = 0b10, 0b1100
_PLACE_SIDE = 8

_EMULATOR_IN_USE = threading.Lock()


class Box(NamedTuple):
    """Inclusive, in the game's coordinates, where y grows upward."""

    left: int
    right: int
    bottom: int
    top: int

    def holds_player(self, _: Any, info: Info) -> bool:
        inside = self.left <= info["x"] <= self.right and self.bottom <= info["y"] <= self.top
        return inside and not info["dying"]


BOXES = {
    "top-left door": Box(19, 26, 235, 252),
    "top-right door": Box(128, 135, 235, 252),
    "middle ladder": Box(72, 82, 192, 199),
    "top-right ladder": Box(128, 138, 188, 196),
    "bottom-right ladder": Box(128, 138, 148, 152),
    "bottom-left ladder": Box(16, 26, 148, 152),
    "key": Box(9, 20, 198, 209),
}


@functools.cache
def _emulator() -> tuple[Any, Any]:
    """The process's one emulator, and the game's first state."""
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    emulator = ale.ALEInterface()
    emulator.setFloat("repeat_action_probability", 0)
    emulator.loadROM(ale.roms.get_rom_path("montezuma_revenge"))
    emulator.reset_game()
    return emulator, emulator.cloneState()


class Montezuma(gym.Env):
    """It holds a saved game and borrows the emulator to move, so it is cheap to make and copy."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, 255, (PIXELS, PIXELS, 3), np.uint8)

    def __init__(self, settings: MontezumaSettings) -> None:
        self.settings, self.action_space = settings, gym.spaces.Discrete(ACTIONS)
        self._game = _emulator()[1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Seed s waits s no-ops, modulo their number, so that seed 0 is the plain start."""
        super().reset(seed=seed)
        choices = self.settings.noops + 1
        noops = int(self.np_random.integers(choices)) if seed is None else seed % choices
        self._game, self._held, self._moves = _emulator()[1], 0, 0
        # A saved game has no picture, so one frame is drawn. The game goes on from before it.
        self._play([0] * (noops * FRAMES_PER_MOVE))
        waited, _ = self._game, self._play([0])
        self._game = waited
        return self._observe(), self._facts(0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        joystick = []
        for draw in self.np_random.random(FRAMES_PER_MOVE):
            self._held = self._held if draw < self.settings.sticky else int(action)
            joystick.append(self._held)
        score, game_over = self._play(joystick)
        self._moves += 1
        facts = self._facts(score)
        ended, late = game_over or facts["door_open"], self._moves >= self.settings.max_steps
        return self._observe(), float(score), ended, late, facts

    def render(self) -> Any:
        return self._screen

    def _play(self, joystick: list[int]) -> tuple[int, bool]:
        emulator = _emulator()[0]
        with _EMULATOR_IN_USE:
            emulator.restoreState(self._game)
            score = sum(map(emulator.act, joystick))
            self._game, self._screen = emulator.cloneState(), emulator.getScreenRGB()
            self._memory = emulator.getRAM().tobytes()
            return score, emulator.game_over()

    def _observe(self) -> np.ndarray:
        picture = Image.fromarray(self._screen)
        if side := self.settings.view:
            column, row = self._memory[_X] + 4, 318 - self._memory[_Y]
            left, top = column - side // 2, row - side // 2
            picture = picture.crop((left, top, left + side, top + side))
        return np.array(picture.resize((PIXELS, PIXELS), Image.Resampling.BOX))

    def _facts(self, score: int) -> dict[str, Any]:
        memory = self._memory
        has_key = bool(memory[_INVENTORY] & _KEY)
        return {
            "x": memory[_X],
            "y": memory[_Y],
            "lives": memory[_LIVES],
            "dying": memory[_DEATH_COUNTDOWN] > 0,
            "has_key": has_key,
            "door_open": memory[_OBJECTS] & _BOTH_DOORS != _BOTH_DOORS,
            "rewards": {
                "classical": float(score),
                "extrinsic": float(score > 0),
                "key": float(score > 0 and has_key),
            },
        }


def _just_died(_: Any, info: Info) -> bool:
    return info["dying"] and not info["previous"]["dying"]


def _place(_: Any, info: Info) -> tuple[int, int, bool] | None:
    if info["dying"]:
        return None
    return info["x"] // _PLACE_SIDE, info["y"] // _PLACE_SIDE, info["has_key"]


def montezuma(settings: MontezumaSettings) -> Task:
    return Task(
        env=functools.partial(Montezuma, settings),
        goals=[Goal(name, box.holds_player, failed=_just_died) for name, box in BOXES.items()],
        success="door_open",
        place=_place,
    )
