"""`discover`: from a task with no goals to a file of proposed ones."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from subgoal.analysis.discovery.exploration import action_menu, explore
from subgoal.analysis.discovery.ranking import Ranking, rank
from subgoal.analysis.discovery.reader import Reader
from subgoal.analysis.discovery.variables import find_variables
from subgoal.errors import UsageError
from subgoal.runs.outputs import refuse_unless_sealed, save_sealed
from subgoal.runs.plan import whole_number
from subgoal.settings.parsing import flatten, section
from subgoal.tasks.goal_file import GoalEntry, format_goals
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task

_STEPS = 20_000
_FEWEST_STEPS = 100
_MOST_READINGS = 100_000_000
_MOST_STEPS = 2_000_000


class Discovery(msgspec.Struct):
    task: str
    seed: int
    steps: int
    episodes: int
    rewarded_episodes: int
    goals: list[GoalEntry]
    """The best first. `train` takes these as `goals=`, in place of a file."""
    notes: list[str]

    @property
    def headline(self) -> str:
        return (
            f"Explored {self.task} for {self.steps:,} steps with seed {self.seed}: "
            f"{self.episodes:,} episodes, {self.rewarded_episodes:,} of them rewarded."
        )


def discover(
    task: str | Path | Task,
    out: str | Path | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Discovery:
    """Explore a task, ignoring any goals that it has, and propose some.

    Args:
        task: A `Task`, a built-in name, a Gymnasium id, or `path/to/file.py:name`.
        out: The goals file to write. One that has been edited is never replaced.
        steps: Moves to explore for, 20,000 by default.
        seed: Of the exploration.
        settings: Those of a built-in task, such as `{"task.goals": 3}`.

    Example:
        >>> found = subgoal.discover("Taxi-v4")
        >>> run = subgoal.train("Taxi-v4", goals=found.goals, steps=1_000)
    """
    path = None if out is None else Path(out).expanduser()
    if path:
        refuse_unless_sealed(path, "discover")
    seed, changes = whole_number("seed", seed, 0, 2**63), flatten(settings or {})
    if others := [key for key in changes if not key.startswith("task.")]:
        raise UsageError(f"{others[0]} has no effect, as no agent is trained. Remove it.")
    found = dataclasses.replace(find_task(task, section(changes, "task")), goals=())
    spec = infer_spec(found).spec
    with found.make_env() as env:
        reader = Reader(spec, *env.reset(seed=0))
        if not (reader.parts or reader.facts):
            raise _refusal(found, reader.unread)
        most = min(_MOST_STEPS, _MOST_READINGS // reader.width)
        moves = whole_number(
            "steps", min(_STEPS, most) if steps is None else steps, _FEWEST_STEPS, most
        )
        menu = action_menu(spec.actions, env.action_space, seed)
        recording = explore(found, env, reader, menu, moves, seed)
    variables = find_variables(reader, recording)
    if variables.unread and not variables.any_change:
        raise _refusal(found, variables.unread)
    ranking = rank(variables, recording, menu)
    rewarded = int(np.isfinite(recording.payoffs).sum())
    notes = list(_notes(ranking, rewarded, variables.unread))
    result = Discovery(
        found.name, seed, moves, len(recording.starts), rewarded, ranking.goals, notes
    )
    if path:
        save_sealed(path, format_goals(result.goals, [result.headline, *notes]), "discover")
    return result


def _refusal(task: Task, unread: list[str]) -> UsageError:
    return UsageError(
        f"Cannot discover goals in {task.name}: {'; '.join(unread)}, and nothing else changed. "
        "Goals are sought among flags, counts and codes. Give the task `facts` that report some, "
        'such as Task(env=..., facts=lambda env: {"has_key": env.has_key}).'
    )


def _notes(ranking: Ranking, rewarded: int, unread: list[str]) -> Iterator[str]:
    if not ranking.goals:
        yield "Nothing stood out. Explore for more --steps, or give the task `facts`."
    elif not rewarded:
        yield "No reward stood out, so these may not lead to one. More --steps may find it."
    if ranking.needless:
        yield f"Left out, as the reward came without them: {'; '.join(ranking.needless)}."
    if unread:
        yield f"Not read: {'; '.join(unread)}."
