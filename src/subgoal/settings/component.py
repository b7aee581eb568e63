"""The base of the parts that are plain values: learners, rewards and a level's settings."""

import dataclasses
import functools
from abc import ABC
from annotationlib import Format, get_annotations
from typing import Any, dataclass_transform

import jax

from subgoal.settings.parsing import description_of


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Component(ABC):  # noqa: B024
    """A frozen dataclass whose fields are its settings. It can be passed to a compiled function.

    The floats of subgoal's own classes are traced, so changing one compiles nothing. Every other
    field stays a Python value, which an `if` or a `range` can use.
    """

    def __init_subclass__(cls) -> None:
        # A dataclass would ignore `epochs = 8` in a subclass, for want of an annotation.
        inherited: Any = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        changed = {each.name: each.type for each in inherited if each.name in vars(cls)}
        cls.__annotations__ = changed | get_annotations(cls, format=Format.FORWARDREF)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))


@functools.cache
def _traced_floats(kind: Any) -> set[str]:
    fields = dataclasses.fields(kind)
    return {
        each.name for each in fields if type(each.default) is float and description_of(each.type)
    }


def _flatten(component: Component) -> tuple[list[Any], Any]:
    floats, fields = _traced_floats(type(component)), dict(sorted(vars(component).items()))
    traced = tuple(
        name
        for name, value in fields.items()
        if isinstance(value, Component) or (name in floats and not callable(value))
    )
    return list(map(fields.pop, traced)), (traced, tuple(fields.items()))


def _unflatten(kind: type, structure: Any, leaves: Any) -> Any:
    component: Any = object.__new__(kind)
    vars(component).update(structure[1], **dict(zip(structure[0], leaves, strict=True)))
    return component
