"""The data files that a task's code names, such as a map or a table of rewards.

`os.path` is used because it answers no, where `Path` raises, for text too long to be a path.
"""

import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

_EXTENSION = re.compile(r"\.(?!(py|ipynb)$)\w{1,10}$")
"""Code is compared in its compiled form, where comments do not count."""
_MOST_BYTES = 16_000_000


def files_named(words: Collection[str], starts: Iterable[Path]) -> Iterator[Path]:
    """A path is often joined from pieces, so a word may also name a folder on the way."""
    pieces = [*words, *(word[1:] for word in words if word.startswith("/"))]
    if names := list(filter(_EXTENSION.search, pieces)):
        folders = dict.fromkeys(starts)
        for piece in pieces:
            folders |= dict.fromkeys(filter(os.path.isdir, [each / piece for each in folders]))
        yield from filter(is_data_file, (folder / name for folder in folders for name in names))


def is_data_file(path: Path) -> bool:
    return bool(_EXTENSION.search(path.name)) and os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113


def checksum_of(file: Path) -> str:
    """Of its size and its start. An environment may itself read a large file only in part."""
    with file.open("rb") as stream:
        return f"{file.stat().st_size} {zlib.crc32(stream.read(_MOST_BYTES))}"
