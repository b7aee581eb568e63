"""How much of what happened in episodes was done under its own name."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from subgoal.tasks.sensing import Sensor
from subgoal.tasks.spec import OWN_GOAL, TaskSpec
from subgoal.tasks.task import Info
from subgoal.training.rollout import Episode


class Tally(NamedTuple):
    moves: int
    named_moves: int
    met: Counter[str]
    """The times that each goal came to hold."""
    unasked: Counter[str]
    """Those in which it was not being pursued."""


def tally(episode: Episode, sensor: Sensor, task: TaskSpec) -> Tally:
    def holding(observation: object, info: Info) -> set[str]:
        flags = sensor.signals(observation, info)[sensor.layout["reached"]]
        return {goal.name for goal in itertools.compress(task.goals, flags)}

    held = [holding(step.observation, step.info) for step in episode]
    held.append(holding(episode.last_observation, episode.last_info))
    options = [option for option in episode.options for _ in range(option.moves)]
    met, unasked = Counter[str](), Counter[str]()
    for option, (before, after) in zip(options, itertools.pairwise(held), strict=True):
        met.update(after - before)
        unasked.update(after - before - {option.goal, *option.under})
    return Tally(len(options), sum(option.goal != OWN_GOAL for option in options), met, unasked)


def named_moves(tallies: Sequence[Tally]) -> float:
    return sum(each.named_moves for each in tallies) / (sum(each.moves for each in tallies) or 1)


def unasked_shares(tallies: Sequence[Tally]) -> dict[str, float]:
    met = sum((each.met for each in tallies), Counter[str]())
    return {goal: sum(each.unasked[goal] for each in tallies) / met[goal] for goal in sorted(met)}
