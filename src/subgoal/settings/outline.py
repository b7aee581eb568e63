"""What an agent needs to know of a task, as plain data. A run folder stores it."""

import math
from typing import Literal

from subgoal.settings.catalogue import Record

OWN_GOAL = "(task)"
"""The built-in choice that pursues the task's own reward."""


class Part(Record, frozen=True):
    """One array of the observation, and how it is read."""

    path: tuple[str | int, ...]
    """The keys that lead to it in a `Dict` or `Tuple` observation."""
    kind: Literal["numbers", "categories", "image"]
    shape: tuple[int, ...]
    dtype: str
    offset: tuple[float, ...] = (0.0,)
    """Subtracted first: one entry for all elements, or one each."""
    scale: tuple[float, ...] = (1.0,)
    """The divisor of numbers and images, or how many categories there are."""
    frequencies: tuple[float, ...] = ()
    """Subtracted from a grid's one-hot features, or its constant cells would drown the rest."""
    rows_axis: int = 0
    """An image's rows; its columns follow, and every other axis counts as channels."""

    @property
    def features(self) -> int:
        size = math.prod(self.shape)
        if self.kind != "categories":
            return size
        return int(sum(self.scale)) * (size // len(self.scale))


class Actions(Record, frozen=True):
    kind: Literal["discrete", "multi-discrete", "continuous"]
    shape: tuple[int, ...]
    dtype: str
    offset: tuple[float, ...]
    """Per element, the first choice, or the middle of the range."""
    scale: tuple[float, ...]
    """Per element, the number of choices, or half the range."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()


class GoalOutline(Record, frozen=True):
    name: str
    once: bool
    timeout: int | None
    scripted: bool
    height: int = 0
    """Of the level that pursues it; the controller's is 0."""
    over: tuple[str, ...] = ()


class Outline(Record, frozen=True):
    parts: tuple[Part, ...]
    ignored: tuple[str, ...]
    """Parts of the observation that are text."""
    actions: Actions
    action_mask: str | None
    goals: tuple[GoalOutline, ...]
    rewards: tuple[str, ...]
    """`task`, then the keys of `info["rewards"]`."""
    has_success: bool
    choice_limit: int | None
    max_steps: int | None
    compiled: bool
    has_places: bool = False

    @property
    def goal_names(self) -> tuple[str, ...]:
        """With the task's own reward last, as everywhere that goals are numbered."""
        return (*(goal.name for goal in self.goals), OWN_GOAL)
