"""What every learner has in common."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from subgoal.learners.experience import Ring, Row
from subgoal.networks.distributions import Distribution, restrict
from subgoal.networks.network import Network
from subgoal.networks.zeros import zeros, zeros_like
from subgoal.settings.records import LEARNER_SETTINGS, LevelSettings


class Learning(NamedTuple):
    """Everything of a level that training changes, apart from its ring."""

    network: Network
    optimiser: optax.OptState
    learned: Int[Array, " envs"]
    """How many of each environment's rows have been learned from."""
    extra: PyTree
    """The learner's own: a target network, or running scales."""


class Learner(eqx.Module):
    settings: LevelSettings
    distribution: Distribution = eqx.field(static=True)
    own_goal: bool = eqx.field(static=True)
    """Whether the last of the level's goals is the task's own reward."""
    envs: int = eqx.field(static=True)
    period: int = eqx.field(static=True)
    """The most rows that an environment adds between two calls of `learn`."""
    longest_episode: int = eqx.field(static=True)
    """In this level's steps."""

    episodic: ClassVar[bool] = False
    """Whether it waits for an episode's end."""
    samples: ClassVar[bool] = True
    """Whether preferences are a distribution to draw from, and not values to maximise."""

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The rows that its ring needs per environment."""

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly how many rows it passes through the network in a period."""

    @abstractmethod
    def due(self, learning: Learning, ring: Ring) -> Bool[Array, ""]: ...

    @abstractmethod
    def update(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        """Learn from some of the ring, so that it is nearer to not being due."""

    @property
    def learns_all_goals(self) -> bool:
        """Whether a step also teaches the goals that were not being pursued."""
        return self.settings.all_goals and "all_goals" in LEARNER_SETTINGS[self.settings.learner]

    @property
    def needs_values(self) -> bool:
        return True

    def learn(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        def update(learning: Learning) -> Learning:
            # A key that depends on the loop also stops XLA from hoisting reads of the ring out of
            # it, where they would be fused with the writes and copy the ring on every step.
            return self.update(learning, ring, jax.random.fold_in(key, learning.learned.sum()))

        return jax.lax.while_loop(lambda learning: self.due(learning, ring), update, learning)

    def start(self, network: Network, row: Row) -> Learning:
        """As NumPy arrays. `row` has the shapes of those in its traces."""
        optimiser = zeros_like(jax.eval_shape(_new_optimiser, self.settings, network))
        extra = self.first_extra(network, row)
        return Learning(network, optimiser, zeros("int32", self.envs), extra)

    def first_extra(self, network: Network, row: Row) -> PyTree:
        return None

    def deployed(self, learning: Learning) -> Network:
        """The network to evaluate and to use."""
        return learning.network

    def descend(
        self, learning: Learning, loss: Callable[[Network], Array], pace: Array | None = None
    ) -> Learning:
        """One step of the optimiser down `loss`, at a share `pace` of the learning rate."""
        gradient = jax.grad(loss)(learning.network)
        change, optimiser = optimiser_for(self.settings).update(gradient, learning.optimiser)
        if pace is not None:
            change = jax.tree.map(lambda leaf: pace * leaf, change)
        network: Any = optax.apply_updates(learning.network, change)
        return learning._replace(network=network, optimiser=optimiser)

    def unread(self, learning: Learning, ring: Ring) -> Int[Array, " envs"]:
        """The steps that are complete and not yet learned from."""
        return jnp.maximum(ring.written - 1, 0) - learning.learned

    def read(self, ring: Ring, starts: Int[Array, " envs"], steps: int) -> Row:
        return ring.trace(jnp.arange(self.envs), starts, steps, self.settings.frames)


class Evaluated(NamedTuple):
    """What a network makes of each row of a trace, for every goal."""

    preferences: Float[Array, "time runs goals outputs"]
    values: Float[Array, "time runs goals"] | None


def evaluate(network: Network, trace: Row) -> Evaluated:
    """Unroll from the first row's memory, or from zeros if none was stored."""
    blank = jnp.zeros((*trace.first.shape[1:], network.state_size))
    state = blank if trace.memory is None else trace.memory[0]
    hidden = network.unroll(state, trace.inputs, trace.first)
    values = None if network.values is None else network.values(hidden)
    return Evaluated(network.preferences(hidden), values)


def logits_of(evaluated: Evaluated, trace: Row) -> Array:
    return restrict(evaluated.preferences, trace.available)


def optimiser_for(settings: LevelSettings) -> optax.GradientTransformation:
    scale = (
        optax.scale_by_adam(b2=0.99, eps=1e-6)
        if settings.optimiser == "adam"
        else optax.scale_by_rms()
    )
    largest = jnp.where(settings.max_gradient > 0, settings.max_gradient, jnp.inf)
    steps = optax.clip_by_global_norm(largest), scale, optax.scale(-settings.learning_rate)
    # On one vector, it compiles to a few kernels and not a few for every array.
    return optax.flatten(optax.chain(*steps))


def _new_optimiser(settings: LevelSettings, network: Network) -> optax.OptState:
    return optimiser_for(settings).init(network)


def mean_over(values: Array, mask: Array) -> Float[Array, ""]:
    """The mean where `mask` holds; 0 if it holds nowhere."""
    return jnp.sum(jnp.where(mask, values, 0)) / jnp.maximum(mask.sum(), 1)
