"""Writing files so that a kill or a full disk never leaves half of one."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from safetensors import SafetensorError

from subgoal.errors import SubgoalError

_PARTIAL = ".partial-"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SubgoalError(
            f"Cannot write {path}: {reason}. What was saved before is intact. "
            "Make room or mend the permissions, then run this again."
        ) from error


@contextlib.contextmanager
def replacing(path: Path, keep_as: Path | None = None) -> Iterator[Path]:
    """Yields a file to write, which then takes the place of `path` in one step.

    It is in a folder of its own, because some libraries leave temporary files beside theirs.
    """
    partial = path.with_name(f"{_PARTIAL}{path.name}") / path.name
    try:
        with writing(path):
            partial.parent.mkdir(exist_ok=True)
            partial.touch()
            # Such a file is private, and a new one should follow the umask.
            mode = partial.stat().st_mode
            yield partial
            partial.chmod(mode)
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if keep_as and path.exists():
                path.replace(keep_as)
            partial.replace(path)
    finally:
        shutil.rmtree(partial.parent, ignore_errors=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a kill has left."""
    for path in folder.glob(f"{_PARTIAL}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
