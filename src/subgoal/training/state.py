"""Everything that one seed needs in order to carry on training."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from subgoal.agents.carry import Carry, LevelCarry, zero_carry
from subgoal.agents.spec import AgentSpec, Level, Networks
from subgoal.learners.buffer import ReplayBuffer
from subgoal.learners.events import EventIndex
from subgoal.learners.learner import Learner, TrainState
from subgoal.learners.repertoire import Repertoire
from subgoal.learners.samplers import EventReplay
from subgoal.learners.spec import Averages, Progress
from subgoal.learners.transition import zero_transition
from subgoal.networks.layers import keys_from
from subgoal.networks.network import Network
from subgoal.networks.trees import Filtered, shapes_of, zeros, zeros_like
from subgoal.training.keys import key_for

TrainStates = tuple[TrainState | None, ...]
"""From the bottom. A controller that is all scripts has none."""


class Experience(NamedTuple):
    """The part that changes on every step. The carry has an axis of environments."""

    seed: Int[Array, ""]
    progress: Progress
    buffers: tuple[ReplayBuffer | None, ...]
    carry: Carry

    def progress_of(self, agent: AgentSpec, height: int) -> Progress | None:
        """A level that no longer trains has all its schedules behind it."""
        if (buffer := self.buffers[height]) is None:
            return None
        if agent.levels[height].trains:
            return self.progress._replace(stored=buffer.written.sum())
        end = jnp.int32(np.iinfo("int32").max)
        return self.progress._replace(episodes=end, stored=end)


class State(NamedTuple):
    levels: TrainStates
    experience: Experience
    envs: Any
    """With the compiled driver, its `JaxBatch`."""

    def without_episodes(self) -> State:
        """Those in flight are given up, and every environment starts with a reset."""
        seed, progress, buffers, carry = self.experience
        buffers = tuple(each and each.abandon_episodes() for each in buffers)
        experience = Experience(seed, progress, buffers, zeros_like(carry))
        return State(self.levels, experience, _not_begun(self.envs, experience))


def params_of(states: TrainStates) -> Networks:
    return tuple(state and state.params for state in states)


def new_train_states(agent: AgentSpec, seed: int) -> TrainStates:
    keys = keys_from(key_for("weights", seed, 0))
    return tuple(
        _new_train_state(level, level.new_network(key), next(keys)) if level.learns else None
        for level, key in zip(agent.levels, keys, strict=False)
    )


def _new_train_state(level: Level, params: Network, key: PRNGKeyArray) -> TrainState:
    learner, shaping = level.learner, level.settings.shaping
    weights = zeros("float32", sum(leaf.size for leaf in jax.tree.leaves(params)))
    state = TrainState(
        params=params,
        opt_state=zeros_like(jax.eval_shape(_new_opt_state, learner, weights)),
        step=zeros("int32"),
        learner_state=learner.init(params, level.spec),
        reward_state=shaping and Filtered(shaping.init(key, level.spec)),
        cursor=zeros("int32", level.spec.envs),
    )
    # A program updates its arrays in place, so no two may be the same.
    return jax.tree.map(lambda leaf: np.array(leaf, jax.dtypes.result_type(leaf)), state)


def _new_opt_state(learner: Learner, weights: Array) -> Any:
    return learner.make_optimiser(1.0).init(weights)


def new_state(agent: AgentSpec, seed: int, shapes: State) -> State:
    # A function that a layer makes for itself would otherwise set each seed's tree apart.
    leaves = jax.tree.leaves(new_train_states(agent, seed))
    levels = jax.tree.unflatten(jax.tree.structure(shapes.levels), leaves)
    experience = zeros_like(shapes.experience)._replace(seed=np.int32(seed))
    return State(levels, experience, _not_begun(shapes.envs, experience))


def _not_begun(envs: Any, experience: Experience) -> Any:
    key = key_for("environment", experience.seed, experience.progress.ticks)
    return envs and zeros_like(envs).seeded(key)


def state_shapes(agent: AgentSpec, envs: Any = None) -> State:
    """The shapes of a state, worked out without allocating its buffers."""
    states, count, number = new_train_states(agent, seed=0), zeros("int32"), zeros("float32")
    carry = zero_carry(agent, params_of(states))

    def buffer(level: Level, held: LevelCarry) -> ReplayBuffer | None:
        # A level that writes on every move needs only the newest frame.
        spec, frames = level.spec, level.spec.inputs.frames if level.spec.spans_moves else 1
        one = zero_transition(spec, held.memory if level.learner.stored_states else None, frames)
        capacity = level.sampler.capacity(spec)
        events = EventIndex.shapes(spec) if isinstance(level.sampler, EventReplay) else None
        return ReplayBuffer.shapes(one, capacity, spec.envs, events) if level.learns else None

    buffers = tuple(map(buffer, agent.levels, carry.levels, strict=True))
    each = zeros("float32", len(agent.task.rewards))
    returns = None if agent.task.pace is None else each
    averages = (
        Averages(each, each, number, number, returns) if agent.goals.pay == "discounts" else None
    )
    served = zeros("int32", len(agent.levels) - 1) if agent.goals.wait else None
    progress = Progress(count, count, number, count, averages=averages, served=served)
    if agent.chooses_arguments:
        progress = progress._replace(repertoire=Repertoire.empty(agent.task))
    experience = Experience(count, progress, buffers, shapes_of(carry, agent.envs))
    return shapes_of(State(states, experience, envs))
