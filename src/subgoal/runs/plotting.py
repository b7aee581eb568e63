"""Matplotlib's own defaults, whatever the user has set for their figures."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def own_style(changes: Any = None) -> Iterator[None]:
    import matplotlib  # It takes half a second to import.

    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(changes or {})
        yield


def printable(text: str) -> str:
    """SVG has no way to hold a control character."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
