"""What an agent needs to know of a task, as plain data. A run folder stores it."""

import math
from typing import Any, Literal

import numpy as np
from msgspec.structs import force_setattr

from subgoal.settings.parsing import with_tuples
from subgoal.settings.records import Record

OWN_GOAL = "(task)"
"""The built-in choice that pursues the task's own reward."""


Key = Any
"""Of a `Dict` or `Tuple` space: text, a number, None, or a tuple of those."""


class ArraySpec(Record, frozen=True):
    """One array of the observation, and how it is read."""

    path: tuple[Key, ...]
    """The keys that lead to it in a `Dict` or `Tuple` observation."""
    kind: Literal["numbers", "categories", "image", "words"]
    shape: tuple[int, ...]
    dtype: str
    """As it is stored in replay."""
    offset: tuple[int | float, ...] = (0.0,)
    """Subtracted first: one entry for all elements, or one each."""
    scale: tuple[float, ...] = (1.0,)
    """The divisor of numbers and images, or how many categories or words there are."""
    frequencies: tuple[float, ...] = ()
    """Subtracted from a grid's one-hot features, or its constant cells would drown the rest."""
    rows_axis: int = 0
    """An image's rows; its columns follow, and every other axis counts as channels."""
    shared_axes: tuple[int, ...] = ()
    """Along these, elements share an entry of `offset` and `scale`."""
    declared: bool = False
    """The space lists these categories, so no other value may come."""
    squashed: bool = False
    """Passed through asinh, which tames values far beyond those that random play met."""
    prescaled: bool = False
    """Standardised before it is stored, because 32 bits would not hold the raw values."""
    words: tuple[str, ...] = ()
    """The vocabulary of a text, which is stored as a number for each word."""

    def __post_init__(self) -> None:
        force_setattr(self, "path", with_tuples(self.path))

    @property
    def features(self) -> int:
        size = math.prod(self.shape)
        if self.kind not in ("categories", "words"):
            return size
        return int(sum(self.scale)) * (size // len(self.scale))


class ActionSpec(Record, frozen=True):
    kind: Literal["discrete", "multi-discrete", "continuous", "tuple", "dict"]
    shape: tuple[int, ...] = ()
    dtype: str = ""
    offset: tuple[int | float, ...] = ()
    """Per element, the first choice, or the middle of the range."""
    scale: tuple[float, ...] = ()
    """Per element, the number of choices, or half the range."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    unbounded: tuple[bool, ...] = ()
    """Per element, if any is. Its choice passes through sinh, to reach actions of any size."""
    keys: tuple[Key, ...] = ()
    parts: tuple[ActionSpec, ...] = ()
    """Those of a `Tuple` or `Dict`. A choice is all of theirs, end to end."""

    def __post_init__(self) -> None:
        force_setattr(self, "keys", with_tuples(self.keys))

    @property
    def size(self) -> int:
        """The numbers in a choice."""
        return len(self.scale) + sum(part.size for part in self.parts)

    @property
    def has_no_bound(self) -> bool:
        return bool(self.unbounded) or any(part.has_no_bound for part in self.parts)


class ArgumentSpec(Record, frozen=True):
    """The space of a goal's argument."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    within: float | None = None
    """None if it is discrete."""

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many values each element of a discrete one can take."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))


class GoalSpec(Record, frozen=True):
    name: str
    once: bool
    timeout: int | None
    scripted: bool
    height: int = 0
    """Of the level that pursues it; the controller's is 0."""
    over: tuple[str, ...] = ()
    argument: ArgumentSpec | None = None


class TaskSpec(Record, frozen=True):
    parts: tuple[ArraySpec, ...]
    ignored: tuple[str, ...]
    """Parts of the observation that are text, and are not read."""
    actions: ActionSpec
    action_mask: str | None
    goals: tuple[GoalSpec, ...]
    rewards: tuple[str, ...]
    """`task`, then the keys of `info["rewards"]`."""
    has_success: bool
    choice_limit: int | None
    max_steps: int | None
    compiled: bool
    has_places: bool = False
    pointers: tuple[tuple[tuple[int, int], ...], ...] = ()
    """For each goal with an argument, where the observation may show one: a part, and a start."""
    pace: int | None = None
    """The fewest moves in which random play shifted any position by its goal's `within`."""

    @property
    def arguments(self) -> dict[int, ArgumentSpec]:
        """By the goal's number, for those that have one."""
        return {number: goal.argument for number, goal in enumerate(self.goals) if goal.argument}

    @property
    def spaces(self) -> dict[str, ArgumentSpec]:
        """The same by the goal's name."""
        return {goal.name: goal.argument for goal in self.goals if goal.argument}

    @property
    def takes_argument(self) -> np.ndarray:
        """A flag for each of `goal_names`."""
        return np.array([*(bool(goal.argument) for goal in self.goals), False])

    @property
    def argument_size(self) -> int:
        """Of the longest. The others are filled out with zeros."""
        return max((argument.size for argument in self.arguments.values()), default=0)

    @property
    def goal_names(self) -> tuple[str, ...]:
        """With the task's own reward last, as everywhere that goals are numbered."""
        return (*(goal.name for goal in self.goals), OWN_GOAL)

    @property
    def masked_actions(self) -> int:
        """The length of an action mask, or 0 if the task has none."""
        return int(self.actions.scale[0]) if self.action_mask else 0
