"""Defaults, then the agent's preset, then the user's changes, checked as a whole."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from subgoal.errors import UsageError, unknown
from subgoal.settings.parsing import build_record, section
from subgoal.settings.presets import AGENTS, Preset, Trait
from subgoal.settings.records import (
    LEARNER_SETTINGS,
    LONGEST_EPISODE,
    SECTIONS,
    LevelSettings,
    Settings,
)
from subgoal.tasks.spec import TaskSpec

_SCRIPTED_MAX_STEPS = 1_000_000
_RESTARTS = 0.75


def find_agent(name: str) -> Preset:
    if name not in AGENTS:
        raise unknown("agent", name, AGENTS)
    return AGENTS[name]


def resolve(
    agent: str,
    spec: TaskSpec,
    changes: Mapping[str, Any],
    inherited: Mapping[str, Any] | None = None,
) -> Settings:
    """`changes` has dotted keys. Those under `task.` are the task's business and are skipped.

    `inherited` are the defaults of the release that began a run, where today's differ.
    """
    preset = find_agent(agent)
    values = _task_defaults(spec) | dict(preset.settings)
    early = build_settings(values | dict(changes))
    hierarchy = bool(spec.goals) and early.goals.hierarchy
    traits = _traits(spec, early, scripts=hierarchy and early.controller.kind == "scripted")
    if "as published" in traits and "as published" not in preset.when:
        raise UsageError(f"training.as_published is for the thesis's agents, not {agent}.")
    if spec.choice_limit:
        values["goals.offer_held"] = True
    if "scripted" in traits:
        values |= {"goals.timeout": 0, "goals.own_goal": False}
        if spec.compiled:
            # The limit on choices ends these episodes; the limit on moves is for other agents.
            values["training.max_steps"] = _SCRIPTED_MAX_STEPS
    if not hierarchy:
        values |= {"goals.hierarchy": False, "controller.kind": "learned"}
    for trait, further in preset.when.items():
        if trait in traits:
            values |= further
    for key in ("meta.reward", "controller.reward"):
        # A preset names its source's reward, which only that source's tasks publish.
        if values.get(key) not in spec.rewards:
            values[key] = "task"
    values |= inherited or {}
    values |= _following_envs(build_settings(values | dict(changes)), changes)
    settings = build_settings(values | dict(changes))
    _refuse_unread(agent, settings, changes)
    _check(settings, spec)
    return settings


def _following_envs(settings: Settings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """So that `training.envs` can be set alone."""
    envs, levels = (
        settings.training.envs,
        {"meta": settings.meta, "controller": settings.controller},
    )
    alone = envs == 1 and "training.envs" in changes and settings.training.driver == "host"
    shares = {f"{name}.minibatches": math.gcd(envs, levels[name].minibatches) for name in levels}
    return shares | {"run.single_instance": alone}


def build_settings(values: Mapping[str, Any]) -> Settings:
    for key in values:
        if key.partition(".")[0] not in (*SECTIONS, "task") or "." not in key:
            known = [f"{s}.{field}" for s in SECTIONS for field in SECTIONS[s].__struct_fields__]
            exact = [name for name in known if name.endswith(f".{key}")]
            if exact:
                raise UsageError(f"Unknown setting {key!r}. Did you mean {' or '.join(exact)}?")
            raise unknown("setting", key, known)
    records: dict[str, Any] = {
        name: build_record(record, section(values, name), name) for name, record in SECTIONS.items()
    }
    return Settings(**records)


def as_tables(settings: Settings) -> dict[str, dict[str, Any]]:
    """By section, without the settings that nothing reads."""
    tables = msgspec.json.decode(msgspec.json.encode(settings))
    for name in ("meta", "controller"):
        level = tables[name]
        tables[name] = {key: level[key] for key in level if _reads(level["learner"], key)}
    if not settings.goals.hierarchy:
        del tables["meta"]
    return tables


def _reads(learner: str, key: str) -> bool:
    special = any(key in keys for keys in LEARNER_SETTINGS.values())
    return key in LEARNER_SETTINGS[learner] or not special


def learning_levels(settings: Settings, spec: TaskSpec) -> dict[str, LevelSettings]:
    """The levels that have a network, by their section's name."""
    levels: dict[str, LevelSettings] = {}
    scripted = settings.controller.kind == "scripted" and not settings.goals.own_goal
    if not (scripted and _all_scripted(settings, spec)):
        levels["controller"] = settings.controller
    if settings.goals.hierarchy:
        levels["meta"] = settings.meta
    return levels


def goal_heights(settings: Settings, spec: TaskSpec) -> list[int]:
    """The height of the level that pursues each goal, in this agent."""
    return [goal.height * settings.goals.nested for goal in spec.goals]


def _all_scripted(settings: Settings, spec: TaskSpec) -> bool:
    pairs = zip(spec.goals, goal_heights(settings, spec), strict=True)
    return all(goal.scripted for goal, height in pairs if height == 0)


def _task_defaults(spec: TaskSpec) -> dict[str, Any]:
    scripts = any(goal.scripted for goal in spec.goals)
    return {
        "controller.kind": "scripted" if scripts else "learned",
        "training.driver": "compiled" if spec.compiled and not spec.has_places else "host",
        "training.restarts": _RESTARTS * spec.has_places,
    } | ({"training.max_steps": min(spec.max_steps, LONGEST_EPISODE)} if spec.max_steps else {})


def _traits(spec: TaskSpec, settings: Settings, scripts: bool) -> set[Trait]:
    limited = spec.choice_limit is not None
    scripted = scripts and limited and _all_scripted(settings, spec)
    holds: dict[Trait, bool] = {
        "compiled": spec.compiled,
        "images": any(part.kind == "image" for part in spec.parts),
        "scripted": scripted,
        "places": spec.has_places,
        "as published": settings.training.as_published,
    }
    return {trait for trait in holds if holds[trait]}


def _refuse_unread(agent: str, settings: Settings, changes: Mapping[str, Any]) -> None:
    """A setting that nothing reads is a mistake that would otherwise go unnoticed."""
    for name in ("meta", "controller"):
        learner = getattr(settings, name).learner
        for key in section(changes, name):
            if name == "meta" and not settings.goals.hierarchy:
                raise UsageError(
                    f"meta.{key} has no effect: {agent} has one level on this task. "
                    f"Set controller.{key} instead."
                )
            if not _reads(learner, key):
                readers = [reader for reader in LEARNER_SETTINGS if _reads(reader, key)]
                raise UsageError(
                    f"{name}.{key} has no effect: it is read by {' and '.join(readers)}, and "
                    f"{name}.learner is {learner}. Remove it, or choose another agent."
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
    restartable = spec.has_places and settings.training.driver == "host"
    if settings.training.restarts and not restartable:
        raise UsageError("training.restarts needs a task with a `place`, and training.driver=host.")
    if settings.run.single_instance and settings.training.envs > 1:
        raise UsageError("run.single_instance needs training.envs=1. Set that alone.")
    if controller.frozen and not (controller.start_from and goals.hierarchy):
        raise UsageError("controller.frozen needs controller.start_from and a meta-controller.")
    for name, level in learning_levels(settings, spec).items():
        _check_level(name, level, settings, spec)


def _check_level(name: str, level: LevelSettings, settings: Settings, spec: TaskSpec) -> None:
    training = settings.training
    if level.reward not in spec.rewards:
        raise unknown(f"{name}.reward", level.reward, spec.rewards)
    memory_below = name == "meta" and settings.controller.memory != "none"
    memory_below = memory_below and "controller" in learning_levels(settings, spec)
    if not ("observation" in level.sees or ("memory below" in level.sees and memory_below)):
        raise UsageError(
            f"{name}.sees needs 'observation', or 'memory below' over a learned controller with "
            "memory."
        )
    if level.learner == "ppo" and training.envs % level.minibatches:
        raise UsageError(
            f"training.envs ({training.envs}) must be a multiple of {name}.minibatches "
            f"({level.minibatches}). Change either."
        )
    if level.learner != "q":
        return
    if name == "controller" and spec.actions.kind != "discrete":
        raise UsageError(
            f"Q-learning needs Discrete actions, and these are {spec.actions.kind}. "
            "Use a policy-gradient agent such as rh-ppo."
        )
    longest = (name == "meta" and spec.choice_limit) or training.max_steps
    if level.trace_length > longest:
        raise UsageError(
            f"{name}.trace_length is {level.trace_length}, but no episode is longer than "
            f"{longest} steps. Shorten it."
        )
    if level.warm_up >= level.trace_length:
        raise UsageError(
            f"{name}.warm_up ({level.warm_up}) leaves nothing of {name}.trace_length "
            f"({level.trace_length}) to learn from. Make it smaller."
        )
    if level.replay < (least := training.envs * (level.trace_length + level.frames + 2)):
        raise UsageError(
            f"{name}.replay cannot hold a trace per environment. Give {least} or more."
        )
