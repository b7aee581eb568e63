"""Pictures of grids, for the built-in tasks."""

import colorsys

import numpy as np

WHITE = (255, 255, 255)
GREY = (128, 128, 128)
BLACK = (0, 0, 0)
RED = (255, 0, 0)
BLUE = (0, 0, 255)
GREEN = (0, 255, 0)
CYAN = (0, 255, 255)

_CELL = 32


def draw_cells(colours: np.ndarray) -> np.ndarray:
    """Enlarge one RGB colour per cell into squares with thin lines between them."""
    picture = np.asarray(colours, np.uint8).repeat(_CELL, axis=0).repeat(_CELL, axis=1)
    picture[::_CELL] = picture[:, ::_CELL] = 200
    return picture


def distinct_colours(count: int) -> np.ndarray:
    """Evenly spaced hues, from red."""
    return 255 * np.array(
        [colorsys.hsv_to_rgb(n / count, 0.9, 1 - n % 2 / 4) for n in range(count)]
    )
