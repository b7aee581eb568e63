"""How commands print. Names come from users, so nothing is read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table

_UNWRAPPED_WIDTH = 160


def print_json(result: object) -> None:
    """In ASCII, so that it reads the same in any encoding."""
    print(json.dumps(msgspec.json.decode(msgspec.json.encode(result)), indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(format_cell, row))
    width = None if sys.stdout.isatty() else _UNWRAPPED_WIDTH
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def format_share(value: float | None) -> str | None:
    return None if value is None else f"{value:.1%}".replace(".0%", "%")


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)
