"""What a compiled function does and reads, apart from how its source is laid out."""

import bisect
import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_NO_EFFECT = ("NOP", "EXTENDED_ARG", "NOT_TAKEN")
_ABOUT_A_CLASS = ("__module__", "__qualname__", "__firstlineno__", "__doc__")


class Names(NamedTuple):
    globals: list[str]
    attributes: list[str]
    imported: list[str]
    strings: list[str]


def names_in(code: CodeType) -> Names:
    used = Names([], [], [], [])
    for instruction in _every_instruction(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            used.globals.append(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "IMPORT_FROM"):
            used.attributes.append(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            used.imported.append(instruction.argval)
        elif instruction.opname == "LOAD_CONST":
            values = (
                instruction.argval if type(instruction.argval) is tuple else [instruction.argval]
            )
            used.strings.extend(value for value in values if type(value) is str)
    return Names(*(list(dict.fromkeys(names)) for names in used))


def _every_instruction(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in _disassembled(code):
        yield instruction
        if isinstance(instruction.argval, CodeType):
            yield from _every_instruction(instruction.argval)


@functools.lru_cache(maxsize=4096)
def _disassembled(code: CodeType) -> list[dis.Instruction]:
    """Without what follows from the layout of lines, and a class's name, place and docstring."""
    kept: list[dis.Instruction] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_NAME" and instruction.argval in _ABOUT_A_CLASS:
            kept.pop()
        elif instruction.opname not in _NO_EFFECT:
            kept.append(instruction)
    return kept


def instructions_of(code: CodeType) -> list[object]:
    instructions = _disassembled(code)
    offsets = [instruction.offset for instruction in instructions]

    def operand(instruction: dis.Instruction) -> object:
        value = instruction.argval
        if isinstance(value, CodeType):
            return instructions_of(value)
        if instruction.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, value)
        if instruction.opcode in dis.haslocal:
            return instruction.arg
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    return [(instruction.opname, operand(instruction)) for instruction in instructions]
