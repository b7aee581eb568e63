"""What a level would see, remember and think, if it had a turn now."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from subgoal.agents.carry import Carry
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec
from subgoal.agents.timestep import TimeStep
from subgoal.networks.argument_layer import Scene
from subgoal.networks.arguments import closeness, shown
from subgoal.networks.network import Network
from subgoal.networks.trees import select
from subgoal.tasks.spec import TaskSpec


class View(NamedTuple):
    scene: Scene
    context: Array
    first: Bool[Array, ""]
    before: PyTree
    memory: PyTree
    heads: Any
    logits: Float[Array, "goals outputs"]


def perceive(
    agent: AgentSpec, height: int, network: Network, carry: Carry, timestep: TimeStep
) -> View:
    level, held = agent.levels[height], carry.levels[height]
    inputs, last = level.spec.inputs, timestep.terminated | timestep.truncated
    # The memory is not cleared at an episode's end, whose value is bootstrapped.
    first = (~held.started | (carry.needs_goal(0) & level.clears_by_option)) & ~last
    first |= level.settings.forgets
    before = select(first, network.initial(), held.memory)
    frames = held.frames or tuple(x[None] for x in timestep.observation if inputs.parts)
    context = _context(agent, height, carry, timestep)
    read = inputs.read(frames, context, timestep.achieved)
    memory, features = network.step(before, read)
    logits = level.learner.logits(network.heads, features)
    scene = Scene(features, read, frames, timestep.achieved)
    return View(scene, context, first, before, memory, network.heads, logits)


def _context(agent: AgentSpec, height: int, carry: Carry, timestep: TimeStep) -> Array:
    """What a level sees apart from the observation."""
    level, held = agent.levels[height], carry.levels[height]
    recalls = not level.settings.forgets
    parts: dict[str, Callable[[], Array]] = {
        "choice": lambda: level.spec.distribution.embed(held.choice) * (held.chose & recalls),
        "arrived": lambda: (carry.endings[height - 1] == Ending.REACHED.value) & recalls,
        "reached": lambda: timestep.reached[:-1],
        "available": lambda: timestep.available[:-1],
        "pointers": lambda: _nearness_of_pointers(agent.task, timestep),
        # The level below has yet to take its turn, so this is its output at its last choice.
        "below": lambda: carry.levels[height - 1].output * level.settings.weight_below * recalls,
    }
    return jnp.hstack([jnp.zeros(0), *(parts[name]() for name, _ in level.context)])


def _nearness_of_pointers(task: TaskSpec, timestep: Any) -> Array:
    """To the arguments that hold. "I am at the target" is hard to learn from raw numbers."""
    found = []
    for number, space in enumerate(task.arguments.values()):
        argument, holds = timestep.achieved.of(number)
        for part, start in task.pointers[number]:
            there = shown(space, task.parts[part], timestep.observation[part], start)
            found.append(holds * closeness(space, argument, there))
    return jnp.stack(found)
