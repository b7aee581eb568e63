"""The rules of options. `act` and the exact solver both use them, traced or in NumPy."""

from enum import IntEnum
from typing import Any

_NEVER = 2**31 - 1
_LONGER_PER_LEVEL = 4


class Ending(IntEnum):
    """How an option ended."""

    OPEN = 0
    REACHED = 1
    FAILED = 2
    TIMED_OUT = 3
    CUT = 4

    @property
    def word(self) -> str | None:
        return self.name.lower().replace("_", " ") if self else None


def holds(reached: Any, failed: Any) -> Any:
    """From a goal's two tests. One that has failed is not reached."""
    return reached & ~failed


def timeout(own: int | None, usual: int, height: int) -> int:
    """The moves after which an option gives up: its goal's `own`, or else `goals.timeout`."""
    return min(own or usual * _LONGER_PER_LEVEL**height or _NEVER, _NEVER)


def ending(reached: Any, failed: Any, cut: Any = False, late: Any = False) -> Any:
    """An option is `cut` by the end of the episode, or of the option above. The first one wins."""
    where = reached.__array_namespace__().where
    unmet = where(cut, Ending.CUT.value, where(late, Ending.TIMED_OUT.value, Ending.OPEN.value))
    return where(reached, Ending.REACHED.value, where(failed, Ending.FAILED.value, unmet))


def offered(available: Any, once: Any = False, met: Any = False, menu: Any = True) -> Any:
    """What may be chosen from a `menu`, along the last axis. If nothing is left, all of it may."""
    left = menu & (available > (once & met))
    return left | (menu & ~left.any(axis=-1, keepdims=True))
