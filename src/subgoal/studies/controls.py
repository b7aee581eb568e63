"""The agents of `compare`: alike in size, and each pair differing in one thing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from subgoal.agents.resolution import as_tables, resolve
from subgoal.agents.spec import AgentSpec
from subgoal.settings.presets import AGENTS, Agent
from subgoal.tasks.spec import TaskSpec

Cast = dict[str, Agent]
"""By role."""

_ROLES = ("whole", "flat-shaped", "flat", "no-memory", "flat-no-memory")
_STOCK = {
    AGENTS["rh-q"]: ("rh-q", "r-ppo-shaped", "r-q", "h-q", "q"),
    AGENTS["rh-ppo"]: ("rh-ppo", "r-ppo-goals", "r-ppo", "h-ppo", "ppo"),
}
_WITH_MEMORY = {"no-memory": "whole", "flat-no-memory": "flat"}
_WIDTHS = ("controller.layers", "controller.memory_size", "controller.head_layers")
_WIDER = [1 + step / 8 for step in range(25)]


def cast_for(agent: Agent, spec: TaskSpec, changes: Mapping[str, Any]) -> Cast:
    """The agent and its controls. There is none for what the agent lacks anyway."""
    settings = resolve(agent, spec, changes)
    hierarchy = settings.goals.hierarchy
    if agent in _STOCK:
        return {
            role: AGENTS[name]
            for role, name in zip(_ROLES, _STOCK[agent], strict=True)
            if hierarchy or role in ("flat", "flat-no-memory")
        }
    cast = {"whole" if hierarchy else "flat": agent}

    def add(role: str, base: str, changed: Mapping[str, Any]) -> None:
        name = f"{agent.name}-{role if hierarchy else 'no-memory'}"
        cast[role] = Agent(cast[base], changed, name=name)

    if hierarchy:
        sees = [seen for seen in settings.controller.sees if seen != "goals"]
        add("flat-shaped", "whole", {"goals.hierarchy": False, "controller.kind": "learned"})
        add("flat", "flat-shaped", {"controller.sees": sees})
        if settings.meta.memory or settings.controller.memory:
            add("no-memory", "whole", {})
    if settings.controller.memory:
        add("flat-no-memory", "flat", {})
    return cast


def control_settings(
    cast: Cast, spec: TaskSpec, changes: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """By role, the user's `changes` that apply to it, and what makes it a fair control."""
    flat = {key: value for key, value in changes.items() if not key.startswith("meta.")}
    if "whole" in cast:
        flat |= _widened(cast, spec, changes, flat)
    found = {role: dict(flat if role.startswith("flat") else changes) for role in cast}
    for role in filter(cast.__contains__, _WITH_MEMORY):
        twin = as_tables(resolve(cast[_WITH_MEMORY[role]], spec, found[role]))
        for name in filter(twin.__contains__, ("controller", "meta")):
            found[role] |= {f"{name}.{key}": twin[name][key] for key in ("memory", "sees")}
            found[role][f"{name}.forgets"] = True
    return found


def _widened(
    cast: Cast, spec: TaskSpec, changes: Mapping[str, Any], flat: Mapping[str, Any]
) -> dict[str, Any]:
    """The widths at which one level has about as many weights as the whole hierarchy."""

    def weights(role: str, changes: Mapping[str, Any]) -> int:
        return AgentSpec(resolve(cast[role], spec, changes), spec).count_weights()

    wanted, usual = weights("whole", changes), resolve(cast["flat"], spec, flat).values
    known = [key for key in _WIDTHS if key in usual]
    best, least = {}, float("inf")
    for factor in _WIDER:
        widths = {
            key: np.round(factor * np.array(usual[key])).astype(int).tolist() for key in known
        }
        if (gap := abs(weights("flat-shaped", {**flat, **widths}) - wanted)) >= least:
            break
        best, least = widths, gap
    return best
