"""`compare`: the ready-made study that asks whether hierarchy and memory help on a task."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from subgoal.agents.resolution import AgentSource, find_agent, for_task, resolve
from subgoal.agents.settings import override
from subgoal.errors import UsageError
from subgoal.settings.parsing import is_code, section
from subgoal.settings.presets import DEFAULT_AGENT, Agent
from subgoal.studies.cells import Cell
from subgoal.studies.checking import Resolver
from subgoal.studies.controls import Cast, cast_for, control_settings
from subgoal.studies.design import Table, read_design
from subgoal.studies.facts_read import facts_read
from subgoal.studies.findings import Study
from subgoal.studies.running import Where, prepare, run_study
from subgoal.studies.study import make_overrides, name_entries
from subgoal.tasks.goal_file import GoalSource, with_goals
from subgoal.tasks.lookup import find_task
from subgoal.tasks.task import Task

_QUESTIONS = [
    ("Hierarchy helps, beyond knowing the goals", "hierarchy", "whole", "flat-shaped"),
    ("Goals and hierarchy together help", None, "whole", "flat"),
    ("Memory helps the hierarchy", "memory", "whole", "no-memory"),
    ("Goals help a flat agent", None, "flat-shaped", "flat"),
    ("Memory helps a flat agent", "memory", "flat", "flat-no-memory"),
]
_FORGETS = (
    "An agent without memory keeps its twin's network, and has its memory blanked on every step."
)


def compare(
    task: str | Path | Task,
    out: str | Path | None = None,
    *,
    agent: AgentSource = DEFAULT_AGENT,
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
    """Train an agent beside controls that lack its hierarchy or its memory, on one budget.

    A task with no goals has no hierarchy to test, so only memory is.

    Args:
        task: As `train` takes it.
        out: The study's folder. By default, a new folder under `runs/`.
        agent: As `train` takes it. Its controls are made from it, with the same components.
        seed: The first seed.
        seeds: How many for each agent; by default 5.
        steps: The budget per seed, in moves. Give this or `episodes`, or neither for the default.
        episodes: The budget per seed, in episodes.
        threshold: A return to time each agent to.
        goals: A goals file, or the `goals` of a discovery, in place of the task's own.
        settings: Changes to the task and to every agent.
        workers: Processes that train; by default enough to fill the cores. 0 trains in this one.
        ray: The address of a Ray cluster to train on, or True to start one on this machine.
        progress: Print a line on standard error as runs end.

    Example:
        >>> study = subgoal.compare("corridor", seeds=1, episodes=50, workers=0)
        >>> len(study.cells)
        5
    """
    plain, agent = override({}, settings or {}), find_agent(agent)
    if code := {key: plain.pop(key) for key in list(plain) if is_code(plain[key])}:
        agent = find_agent(
            Agent(agent, code | {k: v for k, v in plain.items() if not k.startswith("task.")})
        )
    overrides = make_overrides(seeds, steps, episodes, plain)
    found = find_task(task, section(overrides.settings, "task"))
    if goals is not None:
        task = found = with_goals(found, goals)
        # The task is now an object, which already has its settings.
        for key in section(overrides.settings, "task"):
            del overrides.settings[f"task.{key}"]
    names, sources = name_entries([str(task) if isinstance(task, Path) else task], Path())
    resolver, changes = Resolver(sources), dict(overrides.settings)
    spec = resolver.plan_for(names[0], changes).manifest.spec
    agent = for_task(agent, spec, changes)
    cast = cast_for(agent, spec, changes)
    resolver.agents = {each.name: each for each in cast.values()}
    questions = [
        (question, about, cast[one].name, cast[other].name)
        for question, about, one, other in _QUESTIONS
        if one in cast and other in cast
    ]
    if not questions:
        raise UsageError(f"{agent.name} has no hierarchy and no memory here. Choose another agent.")
    agents = list(dict.fromkeys(name for question in questions for name in question[2:]))
    scripts = resolve(agent, spec, changes).controller.kind == "scripted"
    design: Table = {
        "title": f"Do hierarchy and memory help on {found.name}?",
        "tasks": names,
        "agents": agents,
        "seed": seed,
        "threshold": threshold,
        "strict": True,
        "claims": [claim for each in questions for claim in _claims(*each, scripts)],
        "when": [
            {"where": {"agent": cast[role].name}, "settings": own}
            for role, own in control_settings(cast, spec, changes).items()
        ],
    }
    overrides.settings.clear()
    record = prepare(read_design(design), resolver, "default", overrides)
    record.design = msgspec.structs.replace(
        record.design, notes=[*record.design.notes, *_notes(found, cast, record.cells)]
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


def _notes(task: Task, cast: Cast, cells: list[Cell]) -> list[str]:
    if "whole" not in cast:
        why = "The agent has one level" if task.goals else "The task has no goals"
        return [f"{why}, so there is no hierarchy to test.", _FORGETS]
    readers = defaultdict(list)
    for goal, facts in facts_read(task).items():
        readers[", ".join(facts) or "only the observation"].append(goal)
    notes = [
        f"Goals {', '.join(goals)} read {facts}."
        if goals[1:]
        else f"Goal {goals[0]} reads {facts}."
        for facts, goals in readers.items()
    ]
    blind = " and ".join(cast[role].name for role in ("flat", "flat-no-memory") if role in cast)
    notes.append(f"{blind} get nothing from the goals. The other agents see their tests.")
    notes.append(f"{_FORGETS} The flat agents are widened to about the hierarchy's size.")
    if scripted := [cell.agent for cell in cells if cell.resolved["controller.kind"] == "scripted"]:
        notes.append(
            f"{' and '.join(scripted)} move by the goals' scripts, while the flat agents learn "
            "every move. Set controller.kind=learned to take that help away."
        )
    return notes
