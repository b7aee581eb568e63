"""A table's text as it was written, whatever a spreadsheet or an editor has made of the file."""

import csv
import io
import math
import re
import reprlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from subgoal.errors import UsageError
from subgoal.settings.parsing import read_text

WHOLE = ("seed", "episode", "episodes", "steps", "length", "level", "updates")
_START_OF_A_ROW = re.compile(r"\d[\d,.e+na-]*")


class Mark(msgspec.Struct, frozen=True):
    """How much of a table a checkpoint counts."""

    size: int = 0
    checksum: int | None = 0

    def describes(self, text: bytes) -> bool:
        whole_rows = text[self.size - 1 : self.size] == b"\n"
        return whole_rows and self.checksum in (None, zlib.crc32(memoryview(text)[: self.size]))


def format_header(header: Sequence[str]) -> bytes:
    # Only with its usual line ending does `csv` quote a name that holds either half of it.
    csv.writer(line := io.StringIO()).writerow(header)
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def format_rows(header: Sequence[str], rows: Iterable[Sequence[float]]) -> bytes:
    line = ",".join("%d" if name in WHOLE else "%.7g" for name in header) + "\n"
    return "".join(line % tuple(row) for row in rows).encode()


def saved_text(path: Path, header: Sequence[str], mark: Mark) -> bytes:
    """Up to the mark. What follows it has to be rows too, which came after the checkpoint."""
    if not path.exists():
        raise UsageError(f"{path} is missing. Restore it, or train into a new folder.")
    text = read_text(path)
    as_given = text.encode()
    if mark.checksum is not None and mark.describes(as_given):
        later = io.StringIO(as_given[mark.size :].decode())
        list(_rows(path, header, later, as_given.count(b"\n", 0, mark.size) + 1))
        return as_given[: mark.size]
    lines = io.StringIO(text)
    _check_header(path, header, next(csv.reader(lines), []))
    as_written = format_header(header) + format_rows(header, _rows(path, header, lines, 2))
    if mark.describes(as_written):
        return as_written[: mark.size]
    cause = (
        "has been sorted or edited" if len(as_written) >= mark.size else "has lost rows or cells"
    )
    raise UsageError(
        f"{path} {cause}, or its numbers were rounded when it was saved. "
        "Restore it, or train into a new folder."
    )


def _check_header(path: Path, header: Sequence[str], given: list[str]) -> None:
    # Line breaks within a name do not survive being saved on another system.
    names, found = ([" ".join(name.split()) for name in each] for each in (header, _filled(given)))
    if found == names:
        return
    separators = {"seed;": "semicolons", "seed\t": "tabs"}
    if separator := separators.get("".join(given[:1]).replace('"', "")[:5]):
        problem = f"has {separator} between its columns. Save it with commas and decimal points"
    elif not {*found} & {*names}:
        start, usual = (reprlib.repr(",".join(each[:3])) for each in (found, names))
        problem = f"does not start with its header, {usual}, but with {start}. Restore the header"
    elif extra := [name for name in found if name not in names]:
        problem = f"has the column {extra[0]!r}, which is not the run's. Move that to another file"
    elif missing := [name for name in names if name not in found]:
        problem = f"has lost the column {missing[0]!r}. Restore it"
    else:
        problem = f"has its columns in another order. Restore this one: {', '.join(names)}"
    raise UsageError(f"{path} {problem}.")


def _rows(
    path: Path, header: Sequence[str], lines: Iterable[str], first: int
) -> Iterator[list[float]]:
    whole = [index for index, name in enumerate(header) if name in WHOLE]
    for number, line in enumerate(lines, first):
        if not (cells := _filled(line.replace('"', "").split(","))):
            continue
        try:
            row = [float(cell.strip() or "nan") for cell in cells]
            row += [math.nan] * (len(header) - len(row))
            if len(row) > len(header) or not all(row[index].is_integer() for index in whole):
                raise ValueError
        except ValueError:
            # A kill can leave half a line at the very end.
            if _START_OF_A_ROW.fullmatch(line):
                return
            raise UsageError(
                f"Line {number} of {path} is not one of the run's rows: "
                f"{reprlib.repr(line.strip())}. Move what was added to another file, and save "
                "numbers plainly, as in 1234.5."
            ) from None
        yield row


def _filled(cells: list[str]) -> list[str]:
    """Spreadsheets add empty cells to the ends of rows."""
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
