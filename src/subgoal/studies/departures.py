"""How a study, as it is run, differs from its published setting."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from subgoal.studies.cells import Cell, spell


class Departure(msgspec.Struct):
    """A way in which some cells differ from the published setting."""

    setting: str
    ours: str
    published: str
    cells: str


def find_departures(cells: Sequence[Cell], published: Sequence[Cell]) -> list[Departure]:
    ours = {cell.label(): cell for cell in cells}
    affected = defaultdict(list)
    for full in published:
        cell = ours.get(full.label())
        found = _differences(cell, full) if cell else {"cell": ("left out", full.label())}
        for key, values in found.items():
            affected[key, *values].append(full)

    def name(some: Sequence[Cell]) -> str:
        for key in ("agent", "task", "variant"):
            values = dict.fromkeys(cell.place.get(key, "") for cell in some)
            if sum(cell.place.get(key, "") in values for cell in published) == len(some):
                return "all" if len(some) == len(published) else ", ".join(values)
        return "; ".join(cell.label() for cell in some)

    return [Departure(*difference, name(some)) for difference, some in affected.items()]


def _differences(cell: Cell, published: Cell) -> dict[str, tuple[str, str]]:
    """Ours and the published value of everything in which they differ."""
    sizes = [
        {"seeds": each.seeds, "budget": f"{each.budget:,} {each.unit}"}
        for each in (cell, published)
    ]
    ours, theirs = sizes[0] | cell.resolved, sizes[1] | published.resolved
    return {
        key: (spell(ours.get(key)), spell(theirs.get(key)))
        for key in ours | theirs
        if ours.get(key) != theirs.get(key) and not key.startswith("run.")
    }
