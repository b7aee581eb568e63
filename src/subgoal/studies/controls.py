"""Makes the agents of `compare` alike in size, so that each pair differs in one thing."""

from collections.abc import Mapping
from typing import Any

from subgoal.agents.agent import Agent
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.settings.resolution import resolve
from subgoal.tasks.spec import TaskSpec
from subgoal.training.state import count_weights

_WITHOUT_MEMORY = {"h-ppo": DEFAULT_AGENT, "ppo": "r-ppo"}
_WIDER = [1 + step / 8 for step in range(25)]


def control_settings(
    agents: list[str], spec: TaskSpec, changes: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """By agent, the user's `changes` that apply to it, and what makes it a fair control."""
    flat = {key: value for key, value in changes.items() if not key.startswith("meta.")}
    if DEFAULT_AGENT in agents:
        flat |= _widened(spec, changes, flat)
    found = {
        agent: dict(changes if DEFAULT_AGENT in (agent, _WITHOUT_MEMORY.get(agent)) else flat)
        for agent in agents
    }
    for agent in agents:
        if twin := _WITHOUT_MEMORY.get(agent):
            settings = resolve(twin, spec, found[twin])
            for name in ("controller", "meta")[: 1 + settings.goals.hierarchy]:
                level = getattr(settings, name)
                same = {f"{name}.memory": level.memory, f"{name}.sees": list(level.sees)}
                found[agent] |= same | {f"{name}.forgets": True}
    return found


def _widened(spec: TaskSpec, changes: Mapping[str, Any], flat: Mapping[str, Any]) -> dict[str, Any]:
    """The widths at which one level has about as many weights as the whole hierarchy."""
    wanted = _weights(DEFAULT_AGENT, spec, changes)
    level = resolve("r-ppo", spec, flat).controller
    best, least = {}, float("inf")
    for factor in _WIDER:
        widths = {
            "controller.layers": [round(factor * width) for width in level.layers],
            "controller.memory_size": round(factor * level.memory_size),
            "controller.head_layers": [round(factor * width) for width in level.head_layers],
        }
        if (gap := abs(_weights("r-ppo-shaped", spec, {**flat, **widths}) - wanted)) >= least:
            break
        best, least = widths, gap
    return best


def _weights(agent: str, spec: TaskSpec, changes: Mapping[str, Any]) -> int:
    return count_weights(Agent(resolve(agent, spec, changes), spec))
