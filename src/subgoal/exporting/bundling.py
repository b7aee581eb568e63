"""Makes one file of a module and the definitions that it uses from subgoal.

So an exported agent checks its input, and decodes its actions, with the very code that `Policy`
does.
"""

import ast
import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path


def bundle(module: str, name: str) -> str:
    """The source of the definition `name`, after all that it needs."""
    imports = set[str]()
    definitions: dict[tuple[str, str], str] = {}
    seen = set[tuple[str, str]]()

    def include(module: str, name: str) -> None:
        lines, names, _ = _read(module)
        if (module, name) in seen or (statement := names.get(name)) is None:
            return
        seen.add((module, name))
        match statement:
            case ast.ImportFrom(module=str(source)) if source.startswith("subgoal."):
                include(source, name)
            case ast.ImportFrom():
                imports.add(f"from {statement.module} import {name}")
            case ast.Import():
                imports.add(ast.unparse(statement))
            case _:
                for used in _names_used(statement):
                    include(module, used)
                first = min(
                    each.lineno for each in (statement, *getattr(statement, "decorator_list", ()))
                )
                definitions[module, name] = "".join(lines[first - 1 : statement.end_lineno])

    include(module, name)
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    # Annotations may name what is left out.
    heading = f'"""{_read(module)[2]}\n"""\n\nfrom __future__ import annotations\n\n'
    return "\n\n".join([heading + "\n".join(ordered) + "\n", *definitions.values()])


@functools.cache
def _read(module: str) -> tuple[list[str], dict[str, ast.stmt], str | None]:
    """A module's lines, the statement behind each of its names, and its docstring."""
    spec = importlib.util.find_spec(module)
    tree = ast.parse(text := Path(str(spec and spec.origin)).read_text(encoding="utf-8"))
    names: dict[str, ast.stmt] = {}
    for statement in tree.body:
        match statement:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                names |= {alias.asname or alias.name: statement for alias in aliases}
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
            ):
                names[name] = statement
    return text.splitlines(keepends=True), names, ast.get_docstring(tree)


def _names_used(tree: ast.AST) -> Iterator[str]:
    if isinstance(tree, ast.Name):
        yield tree.id
    for field, value in ast.iter_fields(tree):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from _names_used(child)
