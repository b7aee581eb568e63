"""From what users type (dotted keys, `KEY=VALUE`, TOML files) to checked records."""

import functools
import inspect
import math
import re
import tomllib
from annotationlib import Format
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np

from subgoal.errors import FAILURES, UsageError, describe, unknown

Schedule = Callable[[Any], Any]
"""From a count of gradient steps to a value, as in Optax."""
Declared = dict[str, inspect.Parameter]


def read_text(path: str | Path) -> str:
    """A file that a person wrote, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := read_text(path))
    except tomllib.TOMLDecodeError as error:
        if line := re.search(r"at line (\d+)", str(error)):
            typed, place = text.split("\n")[int(line[1]) - 1], f"Line {line[1]} of {path}"
            refuse_curly_quotes(typed, place)
            if "\xa0" in typed:
                raise UsageError(f"{place} has a no-break space. Type a plain one.") from error
        raise UsageError(f"{path} is not valid TOML: {error}.") from error


def parse_assignment(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML or else a bare word."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise UsageError(f"Cannot read the setting {text!r}. Write KEY=VALUE, as in meta.gamma=0.9")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        refuse_curly_quotes(value, f"The setting {text}")
        return key, value


def refuse_curly_quotes(text: str, source: str) -> None:
    """Word processors put them in place of straight ones. An apostrophe in a word is none."""
    if found := re.search(r"[“”„]|(?<!\w)[‘’‚]", text):
        raise UsageError(f'{source} has a curly quote, {found[0]}. Type a straight one: ".')


def flatten(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value.item() if isinstance(value, np.generic) else value
    return flat


def section(flat: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The dotted keys under `name`, without it."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): flat[key] for key in flat if key.startswith(prefix)}


@functools.lru_cache(maxsize=256)
def declared(kind: type, sizes: int = 0) -> Declared:
    """A class's settings: what it is built from, apart from its first `sizes` and a key."""
    # A user's annotation may name what only a type checker imports.
    signature = inspect.signature(kind, annotation_format=Format.FORWARDREF)
    parameters = list(signature.parameters.values())[sizes:]
    named = [each for each in parameters if not each.kind.name.startswith("VAR_")]
    return {each.name: each for each in named if each.name != "key"}


def description_of(annotation: Any) -> str:
    notes = getattr(_without_schedule(annotation), "__metadata__", [None])
    return getattr(notes[-1], "description", "")


def _without_schedule(annotation: Any) -> Any:
    return get_args(annotation)[0] if Schedule in get_args(annotation) else annotation


def checked(key: str, value: Any, parameter: inspect.Parameter) -> Any:
    """The value as its setting takes it. An error names the key and what it accepts."""
    kind = _without_schedule(parameter.annotation)
    if callable(value) and kind is not parameter.annotation:
        return value
    if not description_of(kind):
        # A user's annotation may be anything, so the default has to say what is meant.
        meant = float if kind is float else type(parameter.default)
        kind = meant if meant in (bool, int, float, str) and not is_code(value) else Any
    try:
        result = with_tuples(msgspec.convert(value, kind, strict=False))
        if isinstance(result, float) and not math.isfinite(result):
            raise msgspec.ValidationError
    except msgspec.ValidationError:
        accepted = _accepts(msgspec.inspect.type_info(kind))
        raise UsageError(f"{key} cannot be {value!r}. Give {accepted}.") from None
    if not isinstance(result, Hashable):
        raise UsageError(f"{key} cannot be a {type(value).__name__}. Give a tuple or a function.")
    return result


def build_record[R: msgspec.Struct](record: type[R], values: Mapping[str, Any], name: str) -> R:
    fields = {f"{name}.{key}": parameter for key, parameter in declared(record).items()}
    given = {f"{name}.{key}": value for key, value in values.items()}
    for key in sorted(given.keys() - fields.keys()):
        raise unknown_setting(key, fields)
    return record(**{fields[key].name: checked(key, given[key], fields[key]) for key in given})


def unknown_setting(key: str, known: Declared) -> UsageError:
    """It offers the same name in a section, or the setting that others know by this name."""
    section, _, name = key.rpartition(".")
    usual = re.compile(rf"\((\w+, )*{re.escape(name)}(, \w+)*\)$")
    meant = [
        each
        for each, parameter in known.items()
        if parameter.name == name or usual.search(description_of(parameter.annotation))
    ]
    if meant := [each for each in meant if each.startswith(section)]:
        return UsageError(f"Unknown setting {key!r}. Did you mean {' or '.join(meant)}?")
    return unknown("setting", key, known)


def with_tuples(value: Any) -> Any:
    """Files have only lists, which cannot be hashed."""
    return tuple(map(with_tuples, value)) if type(value) in (list, tuple) else value


def is_code(value: Any) -> bool:
    """Whether a TOML file cannot hold it."""
    if type(value) in (list, tuple):
        return any(map(is_code, value))
    return not isinstance(value, bool | int | float | str)


def stored_form(key: str, value: Any) -> Any:
    """As plain data. Code has a stand-in: its name in angle brackets, or a schedule's values."""
    if not is_code(value):
        return msgspec.json.decode(msgspec.json.encode(value)) if type(value) is tuple else value
    if not key.endswith(".learning_rate"):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    try:
        rates = [float(value(np.int32(step))) for step in (0, *10 ** np.arange(1, 8))]
    except FAILURES as error:
        raise UsageError(f"{key}, given a count of steps, raised {describe(error)}") from error
    if not all(0 <= rate <= 1 for rate in rates):
        raise UsageError(f"The schedule of {key} has to stay from 0 to 1, and gives {rates}.")
    return f"<schedule {' '.join(f'{rate:.4g}' for rate in rates)}>"


def is_stand_in(value: Any) -> bool:
    return isinstance(value, str) and value[:1] + value[-1:] == "<>"


def _accepts(kind: msgspec.inspect.Type) -> str:
    match kind:
        case msgspec.inspect.Metadata():
            return _accepts(kind.type)
        case msgspec.inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case msgspec.inspect.BoolType():
            return "true or false"
        case msgspec.inspect.IntType() | msgspec.inspect.FloatType():
            limits = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            bounds = [f"{word} {limit:,}" for word, limit in limits.items() if limit is not None]
            noun = "a whole number" if isinstance(kind, msgspec.inspect.IntType) else "a number"
            return f"{noun} {' and '.join(bounds)}".strip()
        case msgspec.inspect.VarTupleType():
            return f"a list in square brackets, each entry {_accepts(kind.item_type)}"
        case msgspec.inspect.TupleType():
            return f"a list of {len(kind.item_types)} numbers"
    return "text"
