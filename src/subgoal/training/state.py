"""Everything that one seed needs in order to carry on training."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from subgoal.agents.act import Command, Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.schedule import Progress
from subgoal.learners.experience import Ring, Row
from subgoal.learners.learner import Learning, zeros
from subgoal.networks.encoder import Inputs
from subgoal.networks.memory import state_size

STREAMS = ("acting", "environment", "learning", "evaluation")


class Experience(NamedTuple):
    """The part that changes on every step. Carries and commands have an axis of environments."""

    seed: Int[Array, ""]
    progress: Progress
    carry: Carry
    command: Command
    rings: tuple[Ring | None, ...]


class State(NamedTuple):
    learning: tuple[Learning | None, ...]
    experience: Experience
    worlds: PyTree
    """The environments, if they are compiled."""

    @property
    def networks(self) -> Networks:
        return tuple(level and level.network for level in self.learning)


def key_for(stream: str, seed: Any, count: Any) -> PRNGKeyArray:
    """Random numbers are addressed by seed and count, so there is no generator to carry."""
    address = jax.numpy.array([seed, count], "uint32") * np.uint32([1, len(STREAMS)])
    return jax.random.wrap_key_data(address + np.uint32([0, STREAMS.index(stream)]))


def new_learning(agent: Agent, seed: int) -> tuple[Learning | None, ...]:
    rng = np.random.default_rng(seed)
    return tuple(level.start(rng) if level.learns else None for level in agent.levels)


def new_state(agent: Agent, seed: int, shapes: State) -> State:
    experience = zeros(shapes.experience)._replace(seed=np.int32(seed))
    return State(new_learning(agent, seed), experience, zeros(shapes.worlds))


def state_shapes(agent: Agent, world: PyTree) -> State:
    """The shape of a state, worked out without allocating its rings."""
    count, envs = _shape("int32"), agent.envs
    rings = tuple(
        Ring(
            widen(_row_shapes(agent, height), level.learner.capacity, envs),
            *widen([count] * 2, envs),
        )
        if level.learns
        else None
        for height, level in enumerate(agent.levels)
    )
    progress = Progress(count, count, count, _shape("float32"), count)
    carry, command = widen((fresh_carry(agent), reset_command(agent)), envs)
    experience = Experience(count, progress, carry, command, rings)
    return State(widen(new_learning(agent, seed=0)), experience, widen(world, envs))


def _row_shapes(agent: Agent, height: int) -> Row:
    level = agent.levels[height]
    goals, masked = len(level.goals), height or agent.outline.action_mask
    # The bottom level writes a row on every move, so its ring needs only the newest frame.
    kept = level.settings.frames if height else 1
    frames = tuple(_shape(part.dtype, kept, *part.shape) for part in level.parts)
    return Row(
        inputs=Inputs(frames, _shape("float32", level.context)),
        memory=_shape("float32", state_size(level.settings)) if level.keeps_memories else None,
        first=_shape("bool"),
        last=_shape("bool"),
        age=_shape("int32"),
        reward=_shape("float32", goals),
        discount=_shape("float32", goals),
        teaches=_shape("bool", goals),
        available=_shape("bool", level.distribution.outputs) if masked else None,
        choice=widen(level.distribution.blank),
        log_probability=_shape("float32"),
    )


def _shape(dtype: str, *axes: int) -> Any:
    return jax.ShapeDtypeStruct(axes, dtype)


def reset_command(agent: Agent) -> Command:
    no: Any = np.zeros((), bool)
    return Command(no, no, np.zeros((), np.int32), agent.levels[0].distribution.blank)  # type: ignore[arg-type]


def widen(tree: PyTree, *axes: int) -> PyTree:
    """The shapes of a tree's arrays, with more axes in front."""
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*axes, *leaf.shape), leaf.dtype), tree)
