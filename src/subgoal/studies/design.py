"""What a study file may say. Reading one needs no JAX."""

# msgspec copies an empty default for each record.
# ruff: noqa: RUF012

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from subgoal.errors import UsageError, unknown
from subgoal.settings.parsing import flatten, read_toml
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.settings.records import Record

EXPERIMENTS = Path(__file__).with_name("experiments")
SCALES = ("default", "full")

Table = dict[str, Any]
Selector = dict[str, Any]
"""Picks cells by `task`, `agent`, `variant` or a varied setting. A list means any of these."""
Measure = Literal["greedy", "last tenth", "whole training"]
Relation = Literal["better", "worse", "ties"]
Amount = Annotated[int, Meta(ge=1, le=2_000_000_000)]
Names = Annotated[list[str], Meta(min_length=1)]


class Layer(Record, frozen=True):
    """What applies to some cells. A later layer overrides an earlier one."""

    seeds: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    steps: Amount | None = None
    episodes: Amount | None = None
    threshold: float | None = None
    settings: Table = {}
    vary: Table = {}


class When(Layer, frozen=True):
    where: Selector = {}
    published: float | str | None = None


class Scale(Layer, frozen=True):
    when: list[When] = []


class Claim(Record, frozen=True, kw_only=True):
    claim: str
    where: Selector = {}
    of: Selector = {}
    relation: Relation = msgspec.field(default="better", name="is")
    than: Selector | float
    margin: Annotated[float, Meta(ge=0)] = 0.0
    metric: str | None = None
    than_metric: str | None = None
    measure: Measure | None = None
    by: Amount | None = None
    about: str | None = None


class Design(Scale, frozen=True, kw_only=True):
    title: str = "Study"
    tasks: Names
    agents: Names = msgspec.field(default_factory=lambda: [DEFAULT_AGENT])
    variants: dict[str, Table] = {}
    seed: Annotated[int, Meta(ge=0, le=2_000_000_000)] = 0
    metric: str = "return"
    measure: Measure = "greedy"
    curves: list[str] = []
    panels: list[str] = []
    exact: bool = False
    refutable_from: int = 0
    strict: bool = False
    notes: list[str] = []
    claims: list[Claim] = []
    full: Scale | None = None


def read_design(table: Mapping[str, Any]) -> Design:
    """The form of a study, checked. Whether its names exist is checked later."""
    refuse_unusable(table)
    try:
        design = msgspec.convert(table, Design)
    except msgspec.ValidationError as error:
        raise _explain(error) from None
    refuse_repeats("tasks", design.tasks)
    refuse_repeats("agents", design.agents)
    for number, claim in enumerate(design.claims):
        if claim.relation == "ties" and not claim.margin:
            raise UsageError(
                f"claims[{number}].margin is missing. A tie needs the largest difference that "
                "counts as none, such as margin = 0.05."
            )
    return design


def named_layers(design: Design, scale: str) -> dict[str, Layer]:
    """In the order that they apply, by the prefix of their keys in the file."""
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    scales: dict[str, Scale] = {"": design}
    if scale == "full" and design.full:
        scales["full."] = design.full
    layers: dict[str, Layer] = {}
    for prefix, each in scales.items():
        layers[prefix] = each
        layers |= {f"{prefix}when[{number}].": when for number, when in enumerate(each.when)}
    return layers


def check_layer(prefix: str, layer: Layer) -> None:
    if layer.steps and layer.episodes:
        raise UsageError(f"{prefix}steps and {prefix}episodes are both given. Keep one.")
    for key, values in flatten(layer.vary).items():
        if not isinstance(values, list | tuple) or not values:
            raise UsageError(f"{prefix}vary.{key} is {values!r}. Give a list of values to try.")
        if key in flatten(layer.settings):
            raise UsageError(f"{key} is in both {prefix}settings and {prefix}vary. Keep one.")
        refuse_repeats(f"{prefix}vary.{key}", list(map(str, values)))


def refuse_repeats(key: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise UsageError(f"{key} has {name!r} {count} times. Give each once, under one name.")


def experiments() -> dict[str, Path]:
    """The study files of the published experiments, by name."""
    return {path.stem: path for path in sorted(EXPERIMENTS.glob("*.toml"))}


def experiment_titles() -> dict[str, str]:
    return {name: read_toml(path)["title"] for name, path in experiments().items()}


def refuse_unusable(value: object, key: str = "") -> None:
    if callable(value) or dataclasses.is_dataclass(value):
        raise UsageError(
            f"{key.lstrip('.')} is code, which a study cannot store. Put it in a subgoal.Agent "
            "with a name, and list that under `agents`."
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{key.lstrip('.')} cannot be {value}. Give a finite number.")
    if isinstance(value, Mapping):
        for name, inner in value.items():
            refuse_unusable(inner, f"{key}.{name}")
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            refuse_unusable(inner, f"{key}[{number}]")


def _explain(error: msgspec.ValidationError) -> UsageError:
    """msgspec's message, with the key as it is written in the file."""
    problem, _, place = str(error).partition(" - at `$.")
    place = place.rstrip("`")
    parts = {"claims": Claim, "when": When, "full": Scale}
    record = parts.get(re.sub(r".*\.|\[\d+\]", "", place), Design)
    prefix = f"{place}." if place else ""
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        known = [prefix + name for name in record.__struct_encode_fields__]
        return unknown("key", prefix + found[1], known)
    if found := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return UsageError(f"The key {prefix}{found[1]} is missing. Add it.")
    if found := re.fullmatch(r"Invalid enum value '(.*)'", problem):
        words = get_args(Measure if place.endswith("measure") else Relation)
        return unknown(place, found[1], words)
    plain = problem.replace(" | null", "").replace("`object", "`table").replace("`array", "`list")
    return UsageError(f"The key {place} is wrong. {plain}.")
