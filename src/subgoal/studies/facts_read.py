"""Finds which facts a task's goals read, since that is what they know beyond the agent."""

from collections.abc import Iterator, Mapping
from typing import Any

from subgoal.tasks.inference import random_play
from subgoal.tasks.sensing import GOAL_ROLES, guarded
from subgoal.tasks.task import Task


def facts_read(task: Task) -> dict[str, list[str]]:
    """For each goal, the keys of `info` that its tests and script look up during random play."""
    read: dict[str, dict[str, None]] = {goal.name: {} for goal in task.goals}
    with task.make_env() as env:
        for step in random_play(task, env):
            for goal in task.goals:
                watched = _Watched(step.info, read[goal.name])
                for test in filter(None, (getattr(goal, r) for r in (*GOAL_ROLES, "controller"))):
                    guarded(test, f"A test of goal {goal.name!r}")(step.observation, watched)
    return {goal: list(keys) for goal, keys in read.items()}


class _Watched(Mapping[str, Any]):
    """An `info` that notes which keys are looked up."""

    def __init__(self, info: Mapping[str, Any], read: dict[str, None], prefix: str = "") -> None:
        self._info, self._read, self._prefix = info, read, prefix

    def __getitem__(self, key: str) -> Any:
        value = self._info[key]
        if key == "previous":
            return _Watched(value, self._read, "the previous ")
        self._read[f"{self._prefix}{key}"] = None
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._info)

    def __len__(self) -> int:
        return len(self._info)
