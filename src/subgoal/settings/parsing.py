"""From what users type (dotted keys, `KEY=VALUE`, TOML files) to checked records."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from subgoal.errors import UsageError, unknown

R = TypeVar("R", bound=msgspec.Struct)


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


def build_record(record: type[R], values: Mapping[str, Any], name: str) -> R:
    """Check `values` one by one, so that an error names its key and what it accepts."""
    fields = {field.name: field.type for field in msgspec.structs.fields(record)}
    checked = {}
    for key, value in values.items():
        if key not in fields:
            raise unknown("setting", f"{name}.{key}", [f"{name}.{field}" for field in fields])
        try:
            checked[key] = msgspec.convert(value, fields[key], strict=False)
            if isinstance(checked[key], float) and not math.isfinite(checked[key]):
                raise msgspec.ValidationError
        except msgspec.ValidationError:
            accepted = _accepts(msgspec.inspect.type_info(fields[key]))
            raise UsageError(f"{name}.{key} cannot be {value!r}. Give {accepted}.") from None
    return record(**checked)


def documented(record: type[msgspec.Struct]) -> Iterator[tuple[str, str]]:
    """Each setting's name and description."""
    for field in msgspec.structs.fields(record):
        yield field.name, field.type.__metadata__[-1].description


def _accepts(kind: msgspec.inspect.Type) -> str:
    inspect = msgspec.inspect
    match kind:
        case inspect.Metadata():
            return _accepts(kind.type)
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType() | inspect.FloatType():
            limits = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
            bounds = [f"{word} {limit:,}" for word, limit in limits.items() if limit is not None]
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{noun} {' and '.join(bounds)}".strip()
        case inspect.VarTupleType():
            return f"a list in square brackets, each entry {_accepts(kind.item_type)}"
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)} numbers"
    return "text"
