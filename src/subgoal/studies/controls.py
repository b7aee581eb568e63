"""The agents of `compare`: alike in size, and each pair differing in one thing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from subgoal.agents.resolution import as_tables, resolve
from subgoal.agents.spec import AgentSpec
from subgoal.settings.presets import AGENTS, DEFAULT_AGENT, Agent
from subgoal.tasks.spec import TaskSpec

Cast = dict[str, Agent]
"""By role. Those of the default agent's cast are stock agents."""

_STOCK = {
    "whole": DEFAULT_AGENT,
    "flat-shaped": "r-ppo-shaped",
    "flat-unpaid": "r-ppo-unpaid",
    "flat": "r-ppo",
    "no-memory": "h-ppo",
    "flat-no-memory": "ppo",
}
_WITH_MEMORY = {"no-memory": "whole", "flat-no-memory": "flat"}
_WIDTHS = ("controller.layers", "controller.memory_size", "controller.head_layers")
_WIDER = [1 + step / 8 for step in range(25)]


def cast_for(agent: Agent, spec: TaskSpec, changes: Mapping[str, Any]) -> Cast:
    """The agent and its controls. There is none for what the agent lacks anyway."""
    settings = resolve(agent, spec, changes)
    hierarchy = settings.goals.hierarchy
    if agent is AGENTS[DEFAULT_AGENT]:
        return {
            role: AGENTS[name]
            for role, name in _STOCK.items()
            if hierarchy or role in ("flat", "flat-no-memory")
        }
    cast = {"whole" if hierarchy else "flat": agent}

    def add(role: str, base: str, changed: Mapping[str, Any]) -> None:
        name = f"{agent.name}-{role if hierarchy else 'no-memory'}"
        cast[role] = Agent(cast[base], changed, name=name)

    if hierarchy:
        sees = [seen for seen in settings.controller.sees if seen != "goals"]
        bonus = settings.goals.pay == "bonus"
        unpaid = {"goals.bonus": 0.0, "goals.ease_costs": False} if bonus else {}
        add("flat-shaped", "whole", {"goals.hierarchy": False, "controller.kind": "learned"})
        add("flat", "flat-shaped", unpaid | {"controller.sees": sees})
        if bonus and settings.goals.bonus:
            add("flat-unpaid", "flat-shaped", {"goals.bonus": 0.0})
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
