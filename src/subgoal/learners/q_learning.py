"""Q-learning from replayed traces, with ε-greedy choices and a soft target network."""

from typing import Annotated, ClassVar, Literal

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.errors import UsageError
from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Heads, Learner, Loss, TrainState, Update
from subgoal.learners.returns import explained_variance, gae
from subgoal.learners.samplers import Replay
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.distributions import RULED_OUT, mask_logits
from subgoal.networks.network import Network
from subgoal.settings.records import about

QValues = Float[Array, "rows batch goals choices"]


def q_targets(q: QValues, target_q: QValues, batch: Batch, double: bool, decay: float) -> PerGoal:
    """If `double`, the online network picks the next choice and the target network values it.

    With a `decay`, targets look further ahead while the choices were greedy (Watkins's Q(λ)).
    """
    best, taken = jnp.argmax(q if double else target_q, axis=-1), batch.trace.choice[:, :, None]
    one_step = batch.reward + batch.discount * of_choice(target_q, best)[1:]
    expected = jnp.where(batch.loss_mask, of_choice(target_q, taken)[:-1], 0)
    greedy = batch.loss_mask & (best == taken)[:-1]
    return expected + gae(one_step - expected, batch.discount, greedy, decay)


def of_choice(q: Array, choice: Array) -> Array:
    return jnp.sum(jnp.where(choice[..., None] == jnp.arange(q.shape[-1]), q, 0), axis=-1)


def with_uniform(chances: Array, available: Array, epsilon: Array | float) -> Array:
    """Logits that go by `chances`, but for a share `epsilon` of choices."""
    uniform = available / available.sum(axis=-1, keepdims=True)
    return jnp.maximum(jnp.log((1 - epsilon) * chances + epsilon * uniform), RULED_OUT)


class QLearning(Learner):
    """DQN, and with a memory DRQN. Its state is the target network."""

    trace_length: Annotated[int, about("steps unrolled (sequence_length)", ge=1, le=4096)] = 32
    batch: Annotated[int, about("traces per update (batch_size)", ge=1, le=1 << 20)] = 64
    trace_decay: Annotated[float, about("λ of the targets (gae_lambda)", ge=0, le=1)] = 0.8
    all_goals: Annotated[bool, about("learn about every goal from each step")] = True
    replay: Annotated[int, about("steps kept (buffer_size)", ge=2, le=2_000_000_000)] = 100_000
    replay_start: Annotated[int, about("random steps stored first (learning_starts)", ge=0)] = 1_000
    updates: Annotated[int, about("per training period (gradient_steps)", ge=1, le=10_000)] = 1
    warm_up: Annotated[int, about("first steps left out of the loss (burn_in)", ge=0)] = 0
    stored_states: Annotated[bool, about("unroll from the stored memory, not zeros")] = False
    double: Annotated[bool, about("double Q-learning")] = True
    dueling: Annotated[bool, about("a dueling head")] = True
    huber: Annotated[bool, about("Huber loss, not squared")] = False
    target_rate: Annotated[float, about("of the soft target update (tau)", gt=0, le=1)] = 0.001
    play_target: Annotated[bool, about("evaluate the target network, an average")] = False
    epsilon_end: Annotated[float, about("ε falls from 1 to this", ge=0, le=1)] = 0.1
    epsilon_span: Annotated[float, about("how long that takes", gt=0)] = 10_000.0
    epsilon_unit: Annotated[Literal["choices", "episodes"], about("what that counts")] = "episodes"

    stochastic: ClassVar[bool] = False

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        target_q = self.q_values(state.learner_state, batch)

        def loss(params: Network) -> Loss:
            q = self.q_values(params, batch)
            targets = q_targets(q, target_q, batch, self.double, self.trace_decay)
            taken = of_choice(q, batch.trace.choice[:, :, None])[:-1]
            errors = jnp.where(batch.loss_mask, targets - taken, 0)
            return batch.mean(optax.huber_loss(errors) if self.huber else errors**2 / 2), {
                "entropy": -batch.mean(batch.trace.log_probability[:-1, :, None]),
                "td_error": batch.mean(jnp.abs(errors)),
                "explained_variance": explained_variance(targets, taken, batch.loss_mask),
            }

        state, metrics = self.apply_gradients(state, loss)
        target = optax.incremental_update(state.params, state.learner_state, self.target_rate)
        return state._replace(learner_state=target), metrics

    def q_values(self, params: Network, batch: Batch) -> QValues:
        """Unavailable choices are ruled out. A value head makes it dueling (Wang, 2016)."""
        heads, features = params.heads, self.features(params, batch)
        q = heads.policy(features)
        if self.dueling:
            q = heads.value(features)[..., None] + (q - q.mean(axis=-1, keepdims=True))
        return mask_logits(q, batch.trace.available)

    def explore(self, logits: Array, progress: Progress | None) -> Array:
        epsilon = 0 if progress is None else self.schedules(progress)["epsilon"]
        greedy = logits == logits.max()
        return with_uniform(greedy / greedy.sum(), logits > RULED_OUT, epsilon)

    def schedules(self, progress: Progress) -> dict[str, Array]:
        assert progress.stored is not None
        clock = progress.episodes if self.epsilon_unit == "episodes" else progress.stored
        falling = 1 - (1 - self.epsilon_end) * jnp.minimum(clock / self.epsilon_span, 1)
        return {"epsilon": jnp.where(progress.stored < self.replay_start, 1, falling)}

    def sampler(self, spec: LevelSpec) -> Replay:
        sizes = self.replay, self.trace_length, self.batch
        return Replay(*sizes, self.replay_start, self.warm_up, self.updates)

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> Heads:
        heads = super().heads(key, features, spec)
        return heads if self.dueling else heads._replace(value=None)

    def init(self, params: Network, spec: LevelSpec) -> Network:
        return params

    def eval_params(self, state: TrainState) -> Network:
        return state.learner_state if self.play_target else state.params

    def check(self, spec: LevelSpec, section: str) -> None:
        if not spec.height and (kind := spec.task.actions.kind) != "discrete":
            raise UsageError(
                f"The learner q needs Discrete actions, and these are {kind}. "
                "Use the default agent, or rh-ppo."
            )
        check_replay(self.sampler(spec), spec, section)
        if self.trace_length > spec.longest_episode:
            raise UsageError(
                f"{section}.trace_length is {self.trace_length}, but no episode is longer than "
                f"{spec.longest_episode} steps. Shorten it."
            )
        if self.warm_up >= self.trace_length:
            raise UsageError(
                f"{section}.warm_up ({self.warm_up}) leaves nothing of {section}.trace_length "
                f"({self.trace_length}) to learn from. Make it smaller."
            )


def check_replay(sampler: Replay, spec: LevelSpec, section: str) -> None:
    """What any Q-learning needs."""
    if sampler.size < (least := spec.envs * (sampler.length + spec.inputs.frames + 2)):
        raise UsageError(
            f"{section}.replay cannot hold a trace per environment. Give {least} or more."
        )
