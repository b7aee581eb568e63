"""Writes subgoal's bytecode, and imports what its commands will."""

import compileall
from pathlib import Path

import subgoal

if __name__ == "__main__":
    compileall.compile_dir(Path(subgoal.__file__).parent, quiet=1)
    for name in subgoal.__all__:
        getattr(subgoal, name)
    # Matplotlib lists the fonts when it is first imported.
    import matplotlib.figure  # noqa: F401
