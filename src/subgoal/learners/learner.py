"""What every learner has in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from subgoal.learners.batch import Batch
from subgoal.learners.samplers import Rollouts, Sampler
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.distributions import Distribution, mask_logits, over_actions
from subgoal.networks.layers import Head, Width, keys_from
from subgoal.networks.network import Network
from subgoal.networks.trees import select
from subgoal.settings.component import Component
from subgoal.settings.parsing import Schedule
from subgoal.settings.records import about
from subgoal.tasks.spec import ActionSpec

_AVERAGED_SHARE = 0.05
"""Early on, an average of weights spans only this share of the updates so far."""

Metrics = Mapping[str, ArrayLike]
"""Scalars by name. Each becomes a column of `learning.csv`."""


class TrainState(NamedTuple):
    """Everything of a level that learning changes. Make the next one with `_replace`."""

    params: Network
    opt_state: optax.OptState
    step: Int[Array, ""]
    """Gradient steps so far."""
    learner_state: PyTree
    """From `Learner.init`: a target network, say."""
    reward_state: PyTree
    cursor: Int[Array, " envs"]
    """How many of each environment's transitions have been sampled."""


Update = tuple[TrainState, Metrics]
Loss = tuple[Array, Metrics]


class Heads(NamedTuple):
    policy: Head
    value: Head | None


class Hints(NamedTuple):
    """What a level knows at a choice, beside its network's outputs."""

    spec: LevelSpec
    training: bool
    available: Bool[Array, " choices"] | None
    tries: Float[Array, " choices"]
    """In this episode: how often each action was taken on this observation, if the learner
    `counts_visits`; or how often each goal was chosen or came to hold."""
    prospects: Float[Array, " choices"] | None
    """Of each goal, from the level below."""


class Learner(Component):
    """A learning algorithm, for any level. Give one as the setting `learner`.

    Its fields are settings of the level. Only `update` has to be written: by default there is a
    policy head and a value head, and each update gets the steps of the latest period.
    """

    head_layers: Annotated[tuple[Width, ...], about("dense layers in each head")] = (64,)
    optimiser: Annotated[Literal["adam", "rmsprop"], about("the optimiser (optimizer)")] = "adam"
    learning_rate: Annotated[float, about("its step size (lr)", gt=0, le=1)] | Schedule = 0.002
    ramp: Annotated[
        float, about("gradient steps to rise to it; 0 as the start needs (warmup_steps)", ge=0)
    ] = 0.0
    max_gradient: Annotated[float, about("0, or the largest norm (max_grad_norm)", ge=0)] = 1.0

    all_goals = False
    """Whether steps are relabelled for the goals that were not pursued, which is off-policy."""
    stored_states = True
    """Whether traces start from the memory that was stored, and not from a cleared one."""
    stochastic: ClassVar[bool] = True
    """Whether `logits` are a distribution, whose samples may earn more than its mode."""
    counts_visits: ClassVar[bool] = False
    """Whether a controller counts what it has seen and tried. Its choices have to be listed."""

    def distribution(self, actions: ActionSpec) -> Distribution:
        """What a controller's `logits` mean, given the task's `actions`."""
        return over_actions(actions)

    def sampler(self, spec: LevelSpec) -> Sampler:
        """Whether it wants `Rollouts`, `Episodes` or `Replay`, for a level with this `spec`."""
        return Rollouts(spec.period)

    def check(self, spec: LevelSpec, section: str) -> None:
        """Raise `UsageError` if it cannot serve a level with this `spec`, set under `section`."""

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> PyTree:
        """The layers that follow the encoder and the memory, as any tree.

        Args:
            key: To draw their weights.
            features: The size of their input.
            spec: The level's sizes.
        """
        keys, goals = keys_from(key), len(spec.goals)
        shapes = (goals, spec.distribution.outputs), (goals,)
        return Heads(*(Head(features, self.head_layers, each, key=next(keys)) for each in shapes))

    def init(self, params: Network, spec: LevelSpec) -> PyTree:
        """The first `TrainState.learner_state`, as any tree of arrays.

        Args:
            params: The first weights.
            spec: The level's sizes.
        """
        return None

    def logits(self, heads: Any, features: Array) -> Float[Array, "... goals outputs"]:
        """The parameters of the level's distribution, for each goal. Greedy play takes its mode.

        Args:
            heads: As the method `heads` made them.
            features: With any leading axes.
        """
        return heads.policy(features)

    def preferences(self, logits: Array, goal: Int[Array, ""], hints: Hints) -> Array:
        """The logits to choose by, for the goal that is being pursued.

        Args:
            logits: For all goals, from the method `logits`.
            goal: Which of them.
            hints: What has been tried, and what is within reach.
        """
        return logits[goal]

    def prospects(self, logits: Array) -> Float[Array, " goals"] | None:
        """How near each goal is, from 0 to 1, if its `logits` tell."""
        return None

    def explore(self, logits: Float[Array, " outputs"], progress: Progress | None) -> Array:
        """The logits to sample from, given one goal's. Outside training there is no `progress`."""
        return logits

    def schedules(self, progress: Progress) -> Metrics:
        """The values that change with `progress`, for `learning.csv`."""
        return {}

    @abstractmethod
    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        """Take one update. Returns the new state and its metrics.

        Args:
            state: The weights, the optimiser's state and its own.
            batch: From its sampler, with rewards.
            key: Differs for each update.
        """

    def eval_params(self, state: TrainState) -> Network:
        """The network in `state` to evaluate and to use."""
        return state.params

    def features(self, params: Network, batch: Batch) -> Float[Array, "rows batch features"]:
        """The heads' input along the whole trace of `batch`, under `params`."""
        memory = jax.tree.map(lambda leaf: leaf[0], batch.trace.memory)
        return params.unroll(memory, batch.inputs, batch.trace.first)

    def evaluate(self, params: Network, batch: Batch) -> tuple[Array, Any]:
        """With the default heads in `params`: masked logits, and values, for `batch.trace`."""
        heads, features = params.heads, self.features(params, batch)
        logits = mask_logits(self.logits(heads, features), batch.trace.available)
        return logits, None if heads.value is None else heads.value(features)

    def make_optimiser(self, learning_rate: Any) -> optax.GradientTransformation:
        """The optimiser, for one step at this `learning_rate`.

        It gets all weights as one vector, which compiles to far fewer kernels.
        """
        adam = self.optimiser == "adam"
        return optax.chain(
            optax.clip_by_global_norm(jnp.where(self.max_gradient > 0, self.max_gradient, jnp.inf)),
            optax.scale_by_adam(b2=0.99, eps=1e-6) if adam else optax.scale_by_rms(),
            optax.scale(-learning_rate),
        )

    def apply_gradients(
        self, state: TrainState, loss: Callable[[Network], Loss], rate_scale: ArrayLike = 1
    ) -> Update:
        """One step of the optimiser. Adds the loss, gradient norm and learning rate to the metrics.

        Args:
            state: Holds the weights and the optimiser's state.
            loss: From weights to the loss and any metrics.
            rate_scale: Multiplies the learning rate.
        """
        (value, metrics), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        (gradient, unravel), (weights, _) = ravel_pytree(gradients), ravel_pytree(state.params)
        rate: Any = self.learning_rate
        rate = (rate(state.step) if callable(rate) else rate) * rate_scale
        rate *= jnp.minimum((state.step + 1) / jnp.maximum(self.ramp, 1), 1)
        optimiser = self.make_optimiser(rate)
        # A run starts from zeros, which cost no compilation. Some optimisers start elsewhere.
        opt_state = select(state.step == 0, optimiser.init(weights), state.opt_state)
        change, opt_state = optimiser.update(gradient, opt_state, weights)
        params: Any = optax.apply_updates(state.params, unravel(change))
        state = state._replace(params=params, opt_state=opt_state, step=state.step + 1)
        norm = jnp.linalg.norm(gradient)
        return state, {"loss": value, "gradient_norm": norm, "learning_rate": rate, **metrics}


def averaged(params: Network, average: Network, updates: ArrayLike, most: float) -> Network:
    """Recent weights, averaged, are spared the noise of single updates, so they play better."""
    span = jnp.minimum(1 + _AVERAGED_SHARE * updates, most)
    return cast(Network, optax.incremental_update(params, average, 1 / span))
