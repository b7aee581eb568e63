"""Everything that one seed needs in order to carry on training."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from subgoal.agents.act import Command, Networks
from subgoal.agents.agent import Agent, Level
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.schedule import Progress
from subgoal.compiling import KEY_TYPE
from subgoal.learners.experience import Ring, Row
from subgoal.learners.learner import Learning
from subgoal.networks.encoder import Inputs
from subgoal.networks.memory import state_size
from subgoal.networks.network import Network
from subgoal.networks.zeros import widen, zeros, zeros_like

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
        return networks_of(self.learning)

    def without_episodes(self) -> "State":
        """Those in flight are given up, and every environment starts with a reset."""
        experience = self.experience._replace(
            carry=zeros_like(self.experience.carry),
            command=zeros_like(self.experience.command),
            rings=tuple(ring and ring.abandon_episodes() for ring in self.experience.rings),
        )
        return self._replace(experience=experience)


def networks_of(learning: tuple[Learning | None, ...]) -> Networks:
    return tuple(level and level.network for level in learning)


def key_for(stream: str, seed: Any, count: Any) -> PRNGKeyArray:
    """Random numbers are addressed by seed and count, so there is no generator to carry."""
    address = jax.numpy.array([seed, count], "uint32") * np.array([1, len(STREAMS)], "uint32")
    return jax.random.wrap_key_data(
        address + np.array([0, STREAMS.index(stream)], "uint32"), impl=KEY_TYPE
    )


def new_learning(agent: Agent, seed: int) -> tuple[Learning | None, ...]:
    rng = np.random.default_rng(seed)
    return tuple(
        level.start(rng, _blank_row(agent, height, level.settings.frames)) if level.learns else None
        for height, level in enumerate(agent.levels)
    )


def count_weights(agent: Agent) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(networks_of(new_learning(agent, seed=0))))


def controller_from(agent: Agent, network: Network) -> Learning:
    level = agent.levels[0]
    return level.learner.start(network, _blank_row(agent, 0, level.settings.frames))


def new_state(agent: Agent, seed: int, shapes: State) -> State:
    experience = zeros_like(shapes.experience)._replace(seed=np.int32(seed))
    return State(new_learning(agent, seed), experience, zeros_like(shapes.worlds))


def state_shapes(agent: Agent, world: PyTree) -> State:
    """The shape of a state, worked out without allocating its rings."""
    count, number, envs = zeros("int32"), zeros("float32"), agent.envs

    def ring(height: int, level: Level) -> Ring:
        # The bottom level writes a row on every move, so its ring needs only the newest frame.
        row = _blank_row(agent, height, level.settings.frames if height else 1)
        return Ring(widen(row, level.learner.capacity, envs), *widen([count] * 2, envs))

    rings = tuple(ring(*each) if each[1].learns else None for each in enumerate(agent.levels))
    progress = Progress(count, count, number, number, number, count)
    carry, command = widen((fresh_carry(agent), reset_command(agent)), envs)
    experience = Experience(count, progress, carry, command, rings)
    return widen(State(new_learning(agent, seed=0), experience, widen(world, envs)))


def _blank_row(agent: Agent, height: int, kept: int) -> Row:
    level = agent.levels[height]
    goals = len(level.goals)
    masks = goals if height else int(bool(agent.spec.action_mask))
    frames = tuple(zeros(part.dtype, kept, *part.shape) for part in level.parts)
    return Row(
        inputs=Inputs(frames, zeros("float32", level.context)),
        memory=zeros("float32", state_size(level.settings)) if level.keeps_memories else None,
        first=zeros("bool"),
        last=zeros("bool"),
        age=zeros("int32"),
        reward=zeros("float32", goals),
        discount=zeros("float32", goals),
        teaches=zeros("bool", goals),
        available=zeros("bool", masks, level.distribution.outputs) if masks else None,
        choice=level.distribution.no_choice,
        log_probability=zeros("float32"),
    )


def reset_command(agent: Agent) -> Command:
    choice = agent.levels[0].distribution.no_choice
    return Command(zeros("bool"), zeros("bool"), zeros("int32"), choice)
