"""ViZDoom, in a process and a temporary folder of its own.

The engine writes into its working directory, takes over signals, and outlives a parent that is
killed. So a keeper process runs it, and tidies up when its own input closes.
"""

import contextlib
import tempfile
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from subgoal import processes
from subgoal.errors import TaskError, import_extra
from subgoal.tasks.builtin.doom_map import CELL_LENGTH, centre_of, corridor_wad

_TICS_TO_SETTLE = 2


class DoomView(NamedTuple):
    cell: int
    """Where the engine says that the player stands."""
    screen: np.ndarray


class Engine:
    """It runs while anyone is inside its `with` block, so environments can share one."""

    def __init__(self) -> None:
        self._users, self._lock = 0, threading.Lock()

    def __enter__(self) -> Engine:
        import_extra("vizdoom", "doom")
        with self._lock:
            if not self._users:
                self._keeper = processes.Worker(serve_views)
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._keeper.close()

    def look_from(self, cell: int) -> DoomView:
        try:
            with self._lock:
                self._keeper.send(cell)
                reply = self._keeper.receive()
        except processes.Crashed:
            reply = "its process ended"
        if isinstance(reply, str):
            raise TaskError(f"The Doom engine crashed: {reply}. Run the same again to resume.")
        return reply


ENGINE = Engine()


def serve_views(cells: Iterator[int]) -> Generator[DoomView | str]:
    with contextlib.ExitStack() as stack:
        game = None
        for cell in cells:
            try:
                game = game or stack.enter_context(_running_game())
                yield _look(game, cell)
            except Exception as error:
                yield str(error).rstrip(".")


@contextlib.contextmanager
def _running_game() -> Iterator[Any]:
    vizdoom = import_extra("vizdoom", "doom")
    with tempfile.TemporaryDirectory(prefix="subgoal-doom-") as folder, contextlib.chdir(folder):
        wad = Path("corridor.wad").resolve()
        wad.write_bytes(corridor_wad())
        game = vizdoom.DoomGame()
        game.set_doom_scenario_path(str(wad))
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_320X240)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_available_game_variables([vizdoom.GameVariable.POSITION_X])
        game.set_window_visible(False)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        with contextlib.closing(game):
            game.init()
            yield game


def _look(game: Any, cell: int) -> DoomView:
    game.send_game_command("warp {} {}".format(*centre_of(cell)))
    game.advance_action(_TICS_TO_SETTLE)
    state = game.get_state()
    return DoomView(int(state.game_variables[0] // CELL_LENGTH), state.screen_buffer)
