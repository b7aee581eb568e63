"""A study's grid. A cell is one task, one agent and one choice of settings, over seeds."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from subgoal.errors import UsageError, unknown
from subgoal.settings.parsing import flatten
from subgoal.studies.design import Design, Layer, Selector, Table, When, check_layer

DEFAULT_SEEDS = 5
MAX_CELLS = 10_000
MAX_RUNS = 100_000
_NAMES = ("task", "agent", "variant")


class Cell(msgspec.Struct, kw_only=True):
    place: Table
    """Where it lies in the grid: task, agent, variant if any, and the varied settings."""
    settings: Table
    """Every change to the agent's preset and to the task, by dotted key."""
    first_seed: int
    seeds: int
    unit: str
    budget: int
    """Per seed; 0 until the task's default is known."""
    threshold: float | None = None
    published: float | str | None = None
    resolved: Table = {}
    """Every setting that is read. This and the rest are filled in by later stages."""
    metrics: list[str] = []
    folder: str = ""
    exact: dict[str, float] = {}

    @property
    def task(self) -> str:
        return self.place["task"]

    @property
    def agent(self) -> str:
        return self.place["agent"]

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def identity(self) -> bytes:
        """What the user asked for, as far as it decides what is learned."""
        asked = {key: value for key, value in self.settings.items() if not key.startswith("run.")}
        return msgspec.json.encode([self.place, asked], order="sorted")

    @property
    def problem(self) -> str:
        """The task with its varied settings. Cells are ranked against others of their problem."""
        return self.label([key for key in self.place if key.partition(".")[0] == "task"])

    @property
    def entrant(self) -> str:
        """What sets it apart within its problem."""
        return self.label([key for key in self.place if key.partition(".")[0] != "task"])

    def label(self, keys: Sequence[str] | None = None) -> str:
        return ", ".join(
            value if key in _NAMES else f"{key.removeprefix('task.')}={spell(value)}"
            for key, value in self.place.items()
            if keys is None or key in keys
        )


def spell(value: object) -> str:
    """As it would be typed after `--set KEY=`."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def matches(selector: Selector, place: Table) -> bool:
    return all(
        key in place and place[key] in _alternatives(wanted)
        for key, wanted in flatten(selector).items()
    )


def _alternatives(wanted: Any) -> list[Any]:
    # A list may also be one value, such as the widths of layers.
    return [wanted, *wanted] if isinstance(wanted, list) else [wanted]


def check_selector(name: str, selector: Selector, cells: Sequence[Cell]) -> None:
    """A selector that picks nothing is a slip that would otherwise go unnoticed."""
    keys = dict.fromkeys(key for cell in cells for key in cell.place)
    for key, wanted in flatten(selector).items():
        if key not in keys:
            raise unknown(f"key in {name}:", key, keys)
        values = [cell.place[key] for cell in cells if key in cell.place]
        if wanted in values:
            continue
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if value not in values:
                raise unknown(f"{name}.{key}", spell(value), dict.fromkeys(map(spell, values)))
    if not any(matches(selector, cell.place) for cell in cells):
        raise UsageError(f"{name} picks no cell of the study. Loosen it, or remove it.")


def expand(design: Design, layers: Mapping[str, Layer], overrides: Layer) -> list[Cell]:
    """Every cell of the grid. `overrides` come from the command line, and have the last word."""
    for prefix, layer in [*layers.items(), ("", overrides)]:
        check_layer(prefix, layer)
    places = list(itertools.islice(_places(design, list(layers.values())), MAX_CELLS + 1))
    if len(places) > MAX_CELLS:
        raise UsageError(f"The study has over {MAX_CELLS:,} cells, the limit. Shorten `vary`.")
    cells = [_cell(design, place, list(layers.values()), overrides) for place in places]
    if (runs := sum(cell.seeds for cell in cells)) > MAX_RUNS:
        raise UsageError(f"The study has {runs:,} runs; the limit is {MAX_RUNS:,}. Lower `seeds`.")
    for prefix, layer in layers.items():
        if isinstance(layer, When):
            check_selector(f"{prefix}where", layer.where, cells)
            if layer.vary and (late := flatten(layer.where).keys() - _NAMES):
                raise UsageError(
                    f"{prefix}vary cannot depend on {late.pop()}. Pick by task, agent or variant."
                )
    return cells


def _applying(layers: Sequence[Layer], place: Table) -> list[Layer]:
    return [each for each in layers if not isinstance(each, When) or matches(each.where, place)]


def _places(design: Design, layers: Sequence[Layer]) -> Iterator[Table]:
    named = [design.tasks, design.agents, *([list(design.variants)] if design.variants else [])]
    for names in itertools.product(*named):
        place = dict(zip(_NAMES, names, strict=False))
        axes: Table = {}
        for layer in _applying(layers, place):
            axes |= flatten(layer.vary)
        if clash := axes.keys() & _NAMES:
            raise UsageError(f"vary.{(key := clash.pop())} is not a setting. Use `{key}s`.")
        for values in itertools.product(*axes.values()):
            yield place | dict(zip(axes, msgspec.to_builtins(values), strict=True))


def _cell(design: Design, place: Table, layers: Sequence[Layer], overrides: Layer) -> Cell:
    cell = Cell(
        place=place, settings={}, first_seed=design.seed, seeds=DEFAULT_SEEDS, unit="", budget=0
    )
    for layer in [*_applying(layers, place), overrides]:
        cell.settings |= flatten(layer.settings)
        cell.seeds = layer.seeds or cell.seeds
        if budget := layer.steps or layer.episodes:
            cell.unit, cell.budget = "steps" if layer.steps else "episodes", budget
        if layer.threshold is not None:
            cell.threshold = layer.threshold
        if isinstance(layer, When) and layer.published is not None:
            cell.published = layer.published
    # What names a cell must be true of it, so no layer may replace these.
    own = flatten(design.variants[place["variant"]]) if design.variants else {}
    varied = {key: value for key, value in place.items() if key not in _NAMES}
    if clash := (own.keys() & varied.keys()) | ((own | varied).keys() & overrides.settings.keys()):
        raise UsageError(f"{clash.pop()} is varied by the study and also set. Keep one of the two.")
    cell.settings |= own | varied
    return cell
