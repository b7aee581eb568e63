"""Tells the user's own code from Python's, an installed package's, and ours."""

import functools
import site
import sys
import sysconfig
from pathlib import Path

_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    str(Path(__file__).parent),
)


@functools.cache
def is_library_file(filename: str) -> bool:
    path = Path(filename)
    return filename.startswith("<frozen") or any(map(path.is_relative_to, _FOLDERS))


def is_library_module(name: str | None) -> bool:
    """A notebook and a task file have no module with a file, and count as the user's."""
    if name == "__main__" or (module := sys.modules.get(name or "")) is None:
        return False
    file = getattr(module, "__file__", None)
    return is_library_file(file) if file else name in sys.stdlib_module_names
