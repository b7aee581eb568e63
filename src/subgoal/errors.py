"""The errors that a user can mend. The command shows their message and no traceback."""

import difflib
import importlib
import traceback
from collections.abc import Iterable
from types import ModuleType

from subgoal.libraries import is_library_file

FAILURES = (Exception, SystemExit)
"""What a user's code may raise. An environment that calls `sys.exit(0)` has not succeeded."""


class SubgoalError(Exception):
    """Something that the user can mend; the message names the cause."""


class UsageError(SubgoalError, ValueError):
    """A wrong name, setting, file or argument."""


class TaskError(SubgoalError, RuntimeError):
    """The task's own code raised, or returned something unusable."""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name: it offers the nearest one, or else all of them."""
    names = list(known)
    if nearest := difflib.get_close_matches(str(name), names, n=1):
        return UsageError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    mend = f"Choose from: {', '.join(names)}." if names else "There are none."
    return UsageError(f"Unknown {kind} {name!r}. {mend}")


def describe(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's own code that it passed."""
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if not frames or isinstance(error, SyntaxError):
        return text
    own = [frame for frame in frames if not is_library_file(frame.filename)]
    place = (own or frames)[-1]
    return f"{text} ({place.filename}, line {place.lineno})"


def import_extra(module: str, extra: str) -> ModuleType:
    """An optional dependency, or the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f'This needs {module}. In a clone of subgoal, run: pip install ".[{extra}]"'
        ) from error
