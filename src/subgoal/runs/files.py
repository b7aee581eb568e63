"""Writing files so that a kill or a full disk never leaves half of one."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from safetensors import SafetensorError

from subgoal.errors import SubgoalError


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
    """Yields a file to write, which then takes the place of `path` in one step."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        with writing(path):
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if keep_as and path.exists():
                path.replace(keep_as)
            partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
