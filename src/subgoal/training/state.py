"""Everything that one seed needs in order to carry on training."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from subgoal.agents.act import Command, Networks, act
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.percept import Sensed, perceive
from subgoal.agents.schedule import Dials, Progress
from subgoal.learners.experience import Ring, Row
from subgoal.learners.learner import Learning, zeros
from subgoal.tasks.sensing import signal_layout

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


def experience_shapes(agent: Agent, row_shapes: tuple[Row | None, ...]) -> Any:
    envs, count = agent.envs, jax.ShapeDtypeStruct((), np.int32)
    rings = []
    for height, (level, row) in enumerate(zip(agent.levels, row_shapes, strict=True)):
        rows = widen(row and as_stored(row, height), level.learner.capacity, envs)
        rings.append(row and Ring(rows, widen(count, envs), widen(count, envs)))
    progress: Any = (count, count, count, jax.ShapeDtypeStruct((), np.float32), count)
    carry, command = widen((fresh_carry(agent), reset_command(agent)), envs)
    return Experience(count, Progress(*progress), carry, command, tuple(rings))  # type: ignore[arg-type]


def new_state(agent: Agent, seed: int, shapes: State) -> State:
    experience = zeros(shapes.experience)._replace(seed=np.int32(seed))
    return State(new_learning(agent, seed), experience, zeros(shapes.worlds))


def state_shapes(agent: Agent, worlds: PyTree) -> State:
    """The shape of a state, worked out without allocating its rings."""
    learning = new_learning(agent, seed=0)
    networks = tuple(level and level.network for level in learning)
    outline = agent.outline
    sensed = Sensed(
        tuple(np.zeros(part.shape, part.dtype) for part in outline.parts),  # type: ignore[misc]
        np.zeros(signal_layout(outline)["mask"].stop, np.float32),  # type: ignore[arg-type]
    )

    def rows(networks: Networks, carry: Carry, sensed: Sensed) -> tuple[Row | None, ...]:
        dials = Dials((0.0,) * len(networks))
        return act(agent, networks, carry, perceive(outline, sensed), dials)[1].rows

    row_shapes = jax.eval_shape(rows, networks, fresh_carry(agent), sensed)
    experience = experience_shapes(agent, row_shapes)
    return State(widen(learning), experience, widen(worlds, agent.envs))


def as_stored(row: Row, height: int) -> Row:
    """The bottom level writes a row on every move, so its ring needs only the newest frame."""
    if height:
        return row
    newest = tuple(jax.ShapeDtypeStruct((1, *f.shape[1:]), f.dtype) for f in row.inputs.frames)
    return row._replace(inputs=row.inputs._replace(frames=newest))  # type: ignore[arg-type]


def reset_command(agent: Agent) -> Command:
    no: Any = np.zeros((), bool)
    return Command(no, no, np.zeros((), np.int32), agent.levels[0].distribution.blank)  # type: ignore[arg-type]


def widen(tree: PyTree, *axes: int) -> PyTree:
    """The shapes of a tree's arrays, with more axes in front."""
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*axes, *leaf.shape), leaf.dtype), tree)
