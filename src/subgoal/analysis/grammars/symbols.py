"""How states, goals and nonterminals are spelt in a file."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from subgoal.errors import UsageError
from subgoal.settings.parsing import refuse_curly_quotes

MOST_MISTAKES_SHOWN = 100


class Punctuation(Enum):
    """The tokens that are not names. A quoted name never equals one, whatever it spells."""

    ARROW = "->"
    META = "<META>"
    ACT = "<ACT>"


Token = str | Punctuation


class Line(NamedTuple):
    number: int
    tokens: list[Token]


class Mistake(NamedTuple):
    line: int
    message: str


_NAME = r'(?![‘’‚])(?:[^\s,;#"“”„<>⟨⟩→⟶\-\x00-\x1f\ufeff]|-(?!-?>))+'
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_WITH_ARGUMENT = rf"{_NAME}?\(\s*{_NUMBER}(?:\s*,\s*{_NUMBER})*\s*\)(?!{_NAME})"
_TOKEN = re.compile(
    rf"""(?P<ARROW>--?>|[→⟶])
    | (?P<META>[<⟨]\s*META\s*[>⟩])
    | (?P<ACT>[<⟨]\s*ACT\s*[>⟩])
    | (?P<with_argument>{_WITH_ARGUMENT})
    | (?P<name>{_NAME})
    | (?P<quoted>"(?:[^"\\]|\\.)*")
    | (?P<comment>\#.*)
    | (?P<stray>[^\s,;\ufeff].*)""",
    re.VERBOSE | re.IGNORECASE,
)
_BARE_NAME = re.compile(f"{_NAME}|{_WITH_ARGUMENT}")


def spell(tokens: Iterable[Token]) -> str:
    """Tokens as a file has them, with quotes around any name that needs them."""
    return " ".join(map(_spell_one, tokens))


def _spell_one(token: Token) -> str:
    if isinstance(token, Punctuation):
        return token.value
    if token.isprintable() and _BARE_NAME.fullmatch(token) and _evenly_spaced(token) == token:
        return token
    return json.dumps(token, ensure_ascii=not token.isprintable())


def split_lines(text: str) -> tuple[list[Line], list[Mistake]]:
    """The lines that say something, and those that cannot be read."""
    lines, mistakes = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            if tokens := list(_tokens(line)):
                lines.append(Line(number, tokens))
        except UsageError as error:
            mistakes.append(Mistake(number, str(error)))
    return lines, mistakes


def _tokens(line: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(line):
        kind = str(match.lastgroup)
        if kind == "name":
            yield match[0]
        elif kind == "with_argument":
            yield _evenly_spaced(match[0])
        elif kind in Punctuation.__members__:
            yield Punctuation[kind]
        elif kind != "comment":
            yield _unquote(match[0])


def _evenly_spaced(token: str) -> str:
    """So that `at(1,2)` and `at( 1, 2 )` are one symbol."""
    return "".join(token.split()).replace(",", ", ")


def _unquote(text: str) -> str:
    try:
        if name := json.loads(text, strict=False):
            return str(name.encode(), "utf-8")
    except ValueError:
        refuse_curly_quotes(text, "it")
    raise UsageError(
        f"cannot read {text[:30]!r}. The nonterminals are S, <META> and <ACT>, the arrow is ->, "
        "and a name with spaces or punctuation goes in double quotes."
    )


def refuse(mistakes: list[Mistake], source: str) -> None:
    """Raise one error that names every wrong line, if there is any."""
    if not mistakes:
        return
    ordered = sorted(mistakes)
    listed = [f"  line {line}: {message}" for line, message in ordered[:MOST_MISTAKES_SHOWN]]
    if len(ordered) > len(listed):
        listed.append(f"  and {len(ordered) - len(listed):,} more")
    count = "a mistake" if len(ordered) == 1 else f"{len(ordered):,} mistakes"
    raise UsageError("\n".join([f"{source} has {count}:", *listed]))
