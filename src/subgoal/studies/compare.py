"""`compare`: the ready-made study that asks whether hierarchy and memory help on a task."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from subgoal.settings.parsing import section
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.settings.resolution import resolve
from subgoal.studies.cells import Cell
from subgoal.studies.checking import Resolver
from subgoal.studies.controls import control_settings
from subgoal.studies.design import Table, read_design
from subgoal.studies.facts_read import facts_read
from subgoal.studies.findings import Study
from subgoal.studies.running import Where, prepare, run_study
from subgoal.studies.study import make_overrides, name_tasks
from subgoal.tasks.goal_file import GoalSource, with_goals
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task

_QUESTIONS = [
    ("Hierarchy helps, beyond the reward for goals", "hierarchy", DEFAULT_AGENT, "r-ppo-shaped"),
    ("Goals and hierarchy together help", None, DEFAULT_AGENT, "r-ppo"),
    ("Memory helps the hierarchy", "memory", DEFAULT_AGENT, "h-ppo"),
    ("The reward for goals helps a flat agent", None, "r-ppo-shaped", "r-ppo-unpaid"),
    ("Memory helps a flat agent", "memory", "r-ppo", "ppo"),
]
_FORGETS = (
    "An agent without memory keeps its twin's network, and has its memory blanked on every step."
)


def compare(
    task: str | Path | Task,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    seeds: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    threshold: float | None = None,
    goals: GoalSource | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    ray: str | bool = False,
    progress: bool = True,
) -> Study:
    """The default agent against its controls, on one budget. The arguments are those of `study`.

    A task with no goals has no hierarchy to test, so only memory is. `goals` is as in `train`.
    """
    overrides = make_overrides(seeds, steps, episodes, settings)
    found = find_task(task, section(overrides.settings, "task"))
    if goals is not None:
        task = found = with_goals(found, goals)
        # The task is now an object, which already has its settings.
        for key in section(overrides.settings, "task"):
            del overrides.settings[f"task.{key}"]
    names, sources = name_tasks([str(task) if isinstance(task, Path) else task], Path())
    questions = _QUESTIONS if found.goals else _QUESTIONS[-1:]
    agents = list(dict.fromkeys(agent for question in questions for agent in question[2:]))
    resolver, changes = Resolver(sources), dict(overrides.settings)
    spec = resolver.plan_for(names[0], changes).manifest.spec
    if not found.goals:
        # This refuses a setting for the meta-controller, which no agent here has.
        resolve("r-ppo", spec, changes)
    scripts = found.goals and resolve(DEFAULT_AGENT, spec, changes).controller.kind == "scripted"
    design: Table = {
        "title": f"Do hierarchy and memory help on {found.name}?",
        "tasks": names,
        "agents": agents,
        "seed": seed,
        "threshold": threshold,
        "strict": True,
        "claims": [claim for each in questions for claim in _claims(*each, bool(scripts))],
        "when": [
            {"where": {"agent": agent}, "settings": own}
            for agent, own in control_settings(agents, spec, changes).items()
        ],
    }
    overrides.settings.clear()
    record = prepare(read_design(design), resolver, "default", overrides)
    record.design = msgspec.structs.replace(
        record.design, notes=[*record.design.notes, *_notes(found, record.cells)]
    )
    return run_study(record, resolver, Where(out, workers, ray, progress))


def _claims(
    question: str, about: str | None, agent: str, control: str, scripts: bool
) -> list[Table]:
    """Two agents that both solve a task can still differ in how soon they do."""
    ways = {"ends above": "greedy", "learns faster than": "whole training"}
    if scripts and about == "hierarchy":
        about = "hierarchy with the goals' scripts"
    return [
        {
            "claim": f"{question}: {agent} {way} {control}",
            "of": {"agent": agent},
            "than": {"agent": control},
            "measure": measure,
            "about": about,
        }
        for way, measure in ways.items()
    ]


def _notes(task: Task, cells: list[Cell]) -> list[str]:
    if not task.goals:
        return ["The task has no goals, so there is no hierarchy to test.", _FORGETS]
    readers = defaultdict(list)
    for goal, facts in facts_read(task).items():
        readers[", ".join(facts) or "only the observation"].append(goal)
    notes = [
        f"Goals {', '.join(goals)} read {facts}."
        if goals[1:]
        else f"Goal {goals[0]} reads {facts}."
        for facts, goals in readers.items()
    ]
    notes.append("r-ppo and ppo get nothing from the goals. The other agents see their tests.")
    notes.append(f"{_FORGETS} The flat agents are widened to about the hierarchy's size.")
    if scripted := [cell.agent for cell in cells if cell.resolved["controller.kind"] == "scripted"]:
        notes.append(
            f"{' and '.join(scripted)} move by the goals' scripts, while the flat agents learn "
            "every move. Set controller.kind=learned to take that help away."
        )
    return notes
