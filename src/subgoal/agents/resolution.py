"""Defaults, then the agent's settings, then the user's changes, checked as a whole."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from subgoal.agents.pacing import paced
from subgoal.agents.settings import PAYS, SLOTS, Settings, build_settings, override, readers_of
from subgoal.agents.spec import AgentSpec
from subgoal.errors import UsageError, unknown
from subgoal.settings.parsing import is_stand_in, stored_form
from subgoal.settings.presets import AGENTS, DEFAULT_AGENT, SUITS_PPO, Agent, Changes, Trait
from subgoal.settings.records import LONGEST_EPISODE
from subgoal.tasks.lookup import from_file, names_a_file
from subgoal.tasks.spec import TaskSpec

AgentSource = str | Path | Agent
"""A stock agent's name, `path/to/file.py:name`, or an `Agent`."""

_SCRIPTED_MAX_STEPS = 1_000_000
_RESTARTS = 0.75
_GENTLE_START = {"controller.ramp": 100.0, "meta.ramp": 300.0, "goals.wait": 20_000}
"""The first updates, on a few episodes, would undo what another run's weights know."""


def find_agent(agent: AgentSource) -> Agent:
    if isinstance(agent, Agent):
        default = f"own-{agent.lineage[0].name or 'agent'}"
        return agent if agent.name else replace(agent, name=default)
    if not isinstance(agent, str | Path):
        raise UsageError(
            f"{agent!r} is not an agent. To use a component, write, for example, "
            'subgoal.Agent("rh-q", {"controller.memory": MyMemory}).'
        )
    if names_a_file(agent):
        return from_file(str(agent), Agent, '"rh-q", {"controller.memory": ...}')
    if agent not in AGENTS:
        raise unknown("agent", agent, AGENTS)
    return AGENTS[str(agent)]


def for_task(agent: Agent, spec: TaskSpec, changes: Changes) -> Agent:
    """The stock agent that the default stands for here. Any other stands for itself."""
    if agent is not AGENTS[DEFAULT_AGENT]:
        return agent
    values = build_settings(_task_defaults(spec)).values | dict(changes)
    traits = _traits(spec, values)
    return AGENTS["rh-ppo" if {*SUITS_PPO} & {*traits} and "arguments" not in traits else "rh-q"]


def layers_of(agents: Sequence[Agent], traits: Sequence[Trait] = ()) -> Iterator[Changes]:
    """What they set, in the order that it applies, for a task with `traits`."""
    for agent in agents:
        yield agent.settings
        yield from (agent.when[trait] for trait in agent.when if trait in traits)


def resolve(
    source: AgentSource, spec: TaskSpec, changes: Changes, pretrained: bool = False
) -> Settings:
    """`changes` has dotted keys. Those under `task.` are the task's business and are skipped.
    An agent is `pretrained` if all its levels start from another run."""
    root, *derived = (agent := for_task(find_agent(source), spec, changes)).lineage
    # Those of a stored settings.toml stand for code that the agent has to bring.
    stand_ins = {key: value for key, value in changes.items() if is_stand_in(value)}
    changes = {key: changes[key] for key in changes if key not in stand_ins}
    values = override(_task_defaults(spec), root.settings)
    early = _with_code(override(values, *layers_of(derived), changes), stand_ins)
    hierarchy = bool(spec.goals) and early.goals.hierarchy
    traits = _traits(spec, early.values)
    if "as published" in traits and "as published" not in root.when:
        raise UsageError(f"training.as_published is for the thesis's agents, not {agent.name}.")
    if spec.choice_limit:
        values["goals.offer_held"] = True
    if "scripted" in traits:
        values |= {"goals.timeout": 0, "goals.own_goal": False}
        if spec.compiled:
            # The limit on choices ends these episodes; the limit on moves is for other agents.
            values["training.max_steps"] = _SCRIPTED_MAX_STEPS
    if not hierarchy:
        values |= {"goals.hierarchy": False, "controller.kind": "learned"}
    values = override(values, *layers_of([replace(root, settings={})], traits))
    if "positions" in traits and "positions" in root.when:
        values |= paced(spec)
    for key in ("meta.reward", "controller.reward"):
        # A preset names its source's reward, which only that source's tasks publish.
        if values.get(key) not in spec.rewards:
            values[key] = "task"
    own = override({}, *layers_of(derived, traits), changes)
    values |= _following_envs(build_settings(override(values, own)), own)
    controller_alone = ["controller.ramp"] if early.controller.start_from else []
    needed = _GENTLE_START if pretrained else controller_alone
    gentle = {key: _GENTLE_START[key] for key in needed if not own.get(key)}
    settings = build_settings(override(values, own, gentle))
    # One agent may serve tasks with goals and without.
    asked = [key for key in own if hierarchy or key in changes or not key.startswith("meta.")]
    _refuse_unread(agent.name, settings, asked)
    _check(settings, spec)
    return settings


def with_code(stored: Changes, agent: Agent | None, spec: TaskSpec) -> Settings:
    """A run's settings, to play with. Rewards and schedules play no part in that."""
    kept = {key: value for key, value in stored.items() if ".shaping" not in key}
    code = [key for key in kept if is_stand_in(kept[key])]
    needed = {key: kept.pop(key) for key in code}
    needed = {key: name for key, name in needed.items() if not key.endswith(".learning_rate")}
    own = override({}, *layers_of(agent.lineage, _traits(spec, kept))) if agent else {}
    return _with_code(kept | {key: own[key] for key in needed if key in own}, needed)


def _with_code(values: Changes, stand_ins: Mapping[str, str]) -> Settings:
    def refuse_unless(found: Changes, keys: list[str]) -> None:
        for key in keys:
            if (given := stored_form(key, found.get(key, "stock"))) != stand_ins[key]:
                raise UsageError(
                    f"{key} is {stand_ins[key]}, which is your own code, and a run holds none. "
                    + (f"This agent has {given}. " if is_stand_in(given) else "")
                    + "Name its agent again: --agent file.py:name, or agent=... in Python."
                )

    refuse_unless(values, [key for key in stand_ins if key.partition(".")[2] in SLOTS])
    refuse_unless((settings := build_settings(values)).values, list(stand_ins))
    return settings


def as_tables(settings: Settings) -> dict[str, dict[str, Any]]:
    """By section, as plain data, without the settings that nothing reads."""
    tables: dict[str, dict[str, Any]] = {}
    for key, value in settings.values.items():
        section, _, name = key.partition(".")
        if section != "meta" or settings.goals.hierarchy:
            tables.setdefault(section, {})[name] = stored_form(key, value)
    return tables


def _following_envs(settings: Settings, changes: Changes) -> dict[str, Any]:
    """So that `training.envs` can be set alone."""
    envs, values = settings.training.envs, settings.values
    alone = envs == 1 and "training.envs" in changes and settings.training.driver == "host"
    shares = {key: math.gcd(envs, values[key]) for key in values if key.endswith(".minibatches")}
    return shares | {"run.single_instance": alone}


def _task_defaults(spec: TaskSpec) -> dict[str, Any]:
    scripts = any(goal.scripted for goal in spec.goals)
    return {
        "controller.kind": "scripted" if scripts else "learned",
        "training.driver": "compiled" if spec.compiled and not spec.has_places else "host",
        "training.restarts": _RESTARTS * spec.has_places,
    } | ({"training.max_steps": min(spec.max_steps, LONGEST_EPISODE)} if spec.max_steps else {})


def _traits(spec: TaskSpec, values: Changes) -> tuple[Trait, ...]:
    lowest = [goal for goal in spec.goals if not (goal.height and values["goals.nested"])]
    scripts = lowest and values["goals.hierarchy"] and values["controller.kind"] == "scripted"
    holds: dict[Trait, bool] = {
        "compiled": spec.compiled,
        "images": any(part.kind == "image" for part in spec.parts),
        "unbounded": spec.actions.has_no_bound,
        "no goals": not spec.goals,
        "scripted": bool(scripts and spec.choice_limit) and all(goal.scripted for goal in lowest),
        "places": spec.has_places,
        "arguments": bool(spec.arguments),
        "positions": spec.pace is not None,
        "as published": values["training.as_published"],
    }
    return tuple(trait for trait in holds if holds[trait])


def _refuse_unread(agent: str, settings: Settings, keys: Sequence[str]) -> None:
    """A setting that nothing reads is a mistake that would otherwise go unnoticed."""
    for key in keys:
        section, _, name = key.partition(".")
        if section == "meta" and not settings.goals.hierarchy:
            raise UsageError(
                f"{key} has no effect: {agent} has one level on this task. "
                f"Set controller.{name} instead."
            )
        if section != "task" and key not in settings.values:
            slot = f"{section}.{'encoder' if 'standard' in readers_of(key) else 'learner'}"
            slot = "goals.pay" if PAYS.keys() & readers_of(key) else slot
            raise UsageError(
                f"{key} has no effect: it is read by {' and '.join(readers_of(key))}, and {slot} "
                f"is {stored_form(slot, settings.values[slot])}. Remove it, or choose another "
                "agent."
            )


def _check(settings: Settings, spec: TaskSpec) -> None:
    controller, goals = settings.controller, settings.goals
    if goals.hierarchy and not spec.goals:
        raise UsageError("goals.hierarchy needs a task with goals. Give the task some.")
    scripts = goals.hierarchy and any(goal.scripted for goal in spec.goals)
    if controller.kind == "scripted" and not scripts:
        raise UsageError(
            "controller.kind=scripted needs a hierarchical agent and a goal with a `controller`. "
            "Use controller.kind=learned."
        )
    if settings.training.driver == "compiled" and not spec.compiled:
        raise UsageError("training.driver=compiled needs a task written in JAX. Use host.")
    if settings.training.restarts and not (spec.has_places and settings.training.driver == "host"):
        raise UsageError("training.restarts needs a task with a `place`, and training.driver=host.")
    if settings.run.single_instance and settings.training.envs > 1:
        raise UsageError("run.single_instance needs training.envs=1. Set that alone.")
    if controller.repeat > 1 and (spec.action_mask or spec.choice_limit):
        raise UsageError("controller.repeat cannot go with an action mask or a choice limit.")
    if controller.frozen and not (controller.start_from and goals.hierarchy):
        raise UsageError("controller.frozen needs controller.start_from and a meta-controller.")
    # Each level checks its own settings against its sizes.
    AgentSpec(settings, spec)
