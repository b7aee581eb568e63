"""Matplotlib's own defaults, whatever the user has set for their figures."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def own_style(changes: Any = None) -> Iterator[None]:
    import matplotlib  # It takes half a second to import.

    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(changes or {})
        yield
