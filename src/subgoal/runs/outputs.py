"""Saves pictures, reports and the like, without replacing a file that is the user's.

A folder of ours keeps a hidden record of what we wrote in it. A file on its own carries a seal.
"""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from subgoal.errors import UsageError
from subgoal.runs import migration
from subgoal.runs.files import write_bytes, writing

_RECORD = ".written.json"
_SEAL = "# `subgoal {}` replaces this file only while it is unedited: {}"

Checksums = dict[str, list[str]]
"""For each file, the checksums of what we may have left in it."""


def save_outputs(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """If any would replace the user's work, none is written. None removes an earlier file."""
    record, changes = read_record(folder), {}
    for name, content in files.items():
        path, new = folder / name, [] if content is None else [_checksum(content)]
        found = [_checksum(path.read_bytes()) if path.is_file() else ""] if path.exists() else []
        if {*found} <= {*record.get(name, ()), *new}:
            record[name], changes[path] = [*found, *new], content
        elif content is not None:
            raise not_ours(path, "Move it away, or delete it")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_bytes(folder / _RECORD, msgspec.json.encode(record))
    for path, content in changes.items():
        with writing(path):
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(exist_ok=True)
                write_bytes(path, content)


def read_record(folder: Path) -> Checksums:
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode((folder / _RECORD).read_bytes(), type=Checksums)
    earlier = migration.unrecorded_outputs(folder)
    return {path.relative_to(folder).as_posix(): [_checksum(path.read_bytes())] for path in earlier}


def is_recorded(path: Path) -> bool:
    return _checksum(path.read_bytes()) in read_record(path.parent).get(path.name, ())


def save_sealed(path: Path, text: str, command: str) -> None:
    """The first line is a comment with a checksum of the rest."""
    refuse_unless_sealed(path, command)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, f"{_SEAL.format(command, _checksum(text.encode()))}\n{text}".encode())


def refuse_unless_sealed(path: Path, command: str) -> None:
    if not path.exists():
        return
    seal, _, body = _plain(path.read_bytes() if path.is_file() else b"").partition(b"\n")
    if seal != _SEAL.format(command, _checksum(body)).encode():
        raise UsageError(
            f"{path} exists, and is not as `{command}` left it. Choose another --out, or delete it."
        )


def not_ours(path: Path, mend: str) -> UsageError:
    return UsageError(f"{path} exists, and subgoal did not write it as it is now. {mend}.")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(_plain(content)).hexdigest()[:12]


def _plain(content: bytes) -> bytes:
    """Saving a file again on Windows is no edit."""
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
