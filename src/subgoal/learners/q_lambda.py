"""Q(λ) from replay, for every goal at once, with counts to explore by.

Three things keep the gaps between choices large beside the network's errors. Small values are
learned in proportion. Targets are lowered for choices that look worse (advantage learning;
Bellemare, 2016). And choices go by the logarithms of values.
"""

import dataclasses
from typing import Annotated, Any, ClassVar, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.errors import UsageError
from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Hints, Learner, Loss, TrainState, Update, averaged
from subgoal.learners.q_learning import check_replay, with_uniform
from subgoal.learners.returns import explained_variance, gae
from subgoal.learners.samplers import EventReplay
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.distributions import RULED_OUT, Categorical, in_bins, mask_logits
from subgoal.networks.network import Network
from subgoal.networks.q_head import QHead, values_of
from subgoal.settings.records import about
from subgoal.tasks.spec import ActionSpec

_NEGLIGIBLE = 0.015
"""Among values well below this, counts decide."""
_OUT_OF_RANGE = 0.1
"""Below this, the network's errors are as large as the gaps between actions."""
HOPE = 0.2
"""Added to the chance of reaching a goal, so that one that was never reached is tried."""
_NOVELTY_GAMMA = 0.9
_SHARP = 1e6


def lambda_targets(taken: Array, best: Array, batch: Batch, decay: float, gap: float) -> PerGoal:
    """From the values of the choices made, and of the best ones, along the whole trace.

    The goal that was pursued looks ahead along all of it (Peng's Q(λ)), as does a position that the
    steps led to. The others do so only while the choices were their best too (Watkins's), or they
    would inherit its mistakes.
    """
    pursued = batch.trace.goal[..., None] == np.arange(best.shape[2])
    if batch.led_there is not None:
        pursued |= batch.led_there
    follows = batch.loss_mask & (pursued | jnp.isclose(taken, best))[:-1]
    now, shortfall = (jnp.where(batch.loss_mask, each[:-1], 0) for each in (best, best - taken))
    errors = batch.reward + batch.discount * best[1:] - now
    return now + gae(errors, batch.discount, follows, decay) - gap * shortfall


def fit(outputs: Array, targets: PerGoal, batch: Batch) -> Loss:
    """Of the `outputs` for the choices made, along the whole trace."""
    values = values_of(jax.lax.stop_gradient(outputs[:-1]))
    errors = jnp.where(batch.loss_mask, values - targets, 0)
    # The gradient at the output is the error in the value, so the fit is to the mean.
    return batch.mean(errors * outputs[:-1]), {
        "loss": batch.mean(errors**2 / 2),
        "entropy": -batch.mean(batch.trace.log_probability[:-1, :, None]),
        "td_error": batch.mean(jnp.abs(errors)),
        "explained_variance": explained_variance(targets, values, batch.loss_mask),
    }


class QLambda(Learner):
    """Its state is an average of recent weights, which is what plays. It needs no target network.

    It expects rewards of about 1 at most, as `goals.pay=discounts` gives.
    """

    trace_length: Annotated[int, about("steps unrolled (sequence_length)", ge=1, le=4096)] = 16
    batch: Annotated[int, about("traces per update (batch_size)", ge=1, le=1 << 20)] = 8
    near_events: Annotated[float, about("share of them that lead to an event", ge=0, le=1)] = 0.25
    every: Annotated[int, about("new steps for each update", ge=1, le=1 << 20)] = 16
    replay: Annotated[int, about("steps kept (buffer_size)", ge=2, le=2_000_000_000)] = 200_000
    replay_start: Annotated[int, about("steps stored first (learning_starts)", ge=0)] = 256
    trace_decay: Annotated[float, about("λ of the targets (gae_lambda)", ge=0, le=1)] = 0.8
    gap: Annotated[float, about("share of a choice's shortfall counted again", ge=0, lt=1)] = 0.5
    all_goals: Annotated[bool, about("learn about every goal from each step")] = True
    bins: Annotated[int, about("values that a continuous action can take", ge=2, le=1024)] = 7
    weight_decay: Annotated[float, about("as in AdamW", ge=0)] = 0.05
    average: Annotated[float, about("most updates in the average that is played", ge=1)] = 300.0
    temperature: Annotated[float, about("of choices in training, on log values", gt=0)] = 0.03
    epsilon: Annotated[float, about("share of them that are uniform", ge=0, le=1)] = 0.02
    variety: Annotated[float, about("how far they favour what is untried", ge=0)] = 0.1
    restlessness: Annotated[float, about("the same, in greedy play", ge=0)] = 0.1
    nearness: Annotated[float, about("how far they favour goals within reach", ge=0)] = 0.3
    novelty: Annotated[float, about("weight in them of the value of new sights", ge=0)] = 0.2

    stochastic: ClassVar[bool] = False
    counts_visits: ClassVar[bool] = True

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        batch = _with_novelty(batch)
        state, metrics = self.apply_gradients(
            state, lambda params: self._loss(params, state, batch)
        )
        average = averaged(state.params, state.learner_state, state.step, self.average)
        return state._replace(learner_state=average), metrics

    def _loss(self, params: Network, state: TrainState, batch: Batch) -> Loss:
        outputs, trace = params.heads(self.features(params, batch)), batch.trace
        taken, best = outputs.taken(trace.choice), outputs.best(trace.available)
        return fit(taken, self._targets(taken, best, batch), batch)

    def _targets(self, taken: Array, best: Array, batch: Batch) -> PerGoal:
        taken, best = map(values_of, jax.lax.stop_gradient((taken, best)))
        return lambda_targets(taken, best, batch, self.trace_decay, self.gap)

    def logits(self, heads: QHead, features: Array) -> Float[Array, "... goals outputs"]:
        """The values, with novelty's after the controller's goals."""
        return heads(features).values()

    def prospects(self, logits: Array) -> Array:
        return jnp.clip(logits.max(axis=-1), 0, 1)

    def preferences(self, logits: Array, goal: Array, hints: Hints) -> Array:
        q, repeats = logits[goal], jnp.log1p(hints.tries)
        if not hints.spec.height:
            # A goal that is out of range has no slope to follow, so even greedy play looks around.
            lost = mask_logits(q, hints.available).max() < _OUT_OF_RANGE
            q += self.novelty * logits[-1] * (hints.training | lost)
        if not hints.training:
            return jnp.sign(q) * _logarithm(jnp.abs(q)) - self.restlessness * repeats
        # Losses are not judged in proportion, or the smallest cost would put an end to trying.
        liking = _logarithm(jnp.maximum(q, 0)) + jnp.minimum(q, 0) - self.variety * repeats
        if hints.prospects is not None:
            liking += self.nearness * jnp.log(HOPE + hints.prospects)
        choices = cast(Categorical, hints.spec.distribution)
        liking = choices.by_part(mask_logits(liking / self.temperature, hints.available))
        return with_uniform(jax.nn.softmax(liking), liking > RULED_OUT, self.epsilon).ravel()

    def explore(self, logits: Array, progress: Progress | None) -> Array:
        """Its preferences in training already are chances. Otherwise only ties are drawn."""
        return logits if progress else logits * _SHARP

    def distribution(self, actions: ActionSpec) -> Categorical:
        return in_bins(actions, self.bins)

    def sampler(self, spec: LevelSpec) -> EventReplay:
        sizes = self.replay, self.trace_length, self.batch, self.replay_start
        return EventReplay(*sizes, every=self.every, near_events=self.near_events)

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> QHead:
        goals, choices = len(spec.goals) + (not spec.height), cast(Categorical, spec.distribution)
        return QHead(features, self.head_layers, goals, choices, key=key)

    def make_optimiser(self, learning_rate: Any) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(-learning_rate * self.weight_decay)
        return optax.chain(super().make_optimiser(learning_rate), decay)

    def init(self, params: Network, spec: LevelSpec) -> Network:
        return params

    def eval_params(self, state: TrainState) -> Network:
        return state.learner_state

    def check(self, spec: LevelSpec, section: str) -> None:
        if not spec.height and spec.task.actions.has_no_bound:
            raise UsageError(
                "The learner q-lambda needs actions with bounds. Give them some, or use rh-ppo."
            )
        check_replay(self.sampler(spec), spec, section)


def _logarithm(value: Array) -> Array:
    return jnp.log1p(value / _NEGLIGIBLE)


def _with_novelty(batch: Batch) -> Batch:
    """The controller gets one more goal, to see new things. It leaves the others' rewards alone."""
    trace, events = batch.trace, batch.feedback.events
    if not (trace.visit and events):
        return batch

    def add(each: Array, one: Array) -> Array:
        return jnp.concatenate([each, one[..., None]], axis=-1)

    # With no level above to try the goals in turn, meeting one is new once in an episode.
    newly_met = (trace.met[1:] & ~trace.met[:-1])[..., np.array(batch.spec.milestones, int)]
    new = trace.visit.novelty[1:]
    # Among positions nearly every sight is new. What matters is to make one of them change.
    if positions := [goal for goal, space in batch.spec.task.arguments.items() if space.within]:
        new = events.passed[..., np.array(positions)].max(axis=-1)
    novelty = (1 - _NOVELTY_GAMMA) * new + newly_met.sum(axis=-1)
    return dataclasses.replace(
        batch,
        reward=add(batch.reward, novelty),
        discount=add(batch.discount, _NOVELTY_GAMMA * ~events.terminated),
        loss_mask=add(batch.loss_mask, trace.valid[:-1]),
        led_there=None if batch.led_there is None else add(batch.led_there, trace.valid & False),
    )
