"""Q(λ) from replay, for every goal at once, with counts to explore by.

Three things keep the gaps between choices large beside the network's errors. Small values are
learned in proportion. Targets are lowered for choices that look worse (advantage learning;
Bellemare, 2016). And choices go by the logarithms of values.
"""

import dataclasses
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Heads, Hints, Learner, Loss, TrainState, Update
from subgoal.learners.q_learning import QValues, check_replay, of_choice
from subgoal.learners.returns import explained_variance, gae
from subgoal.learners.samplers import EventReplay
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.distributions import RULED_OUT, mask_logits
from subgoal.networks.layers import Head
from subgoal.networks.network import Network
from subgoal.settings.records import about

_KNEE = 3
_NEGLIGIBLE = 0.015
"""Among values well below this, counts decide."""
_HOPE = 0.2
"""Added to the chance of reaching a goal, so that one that was never reached is tried."""
_NOVELTY_GAMMA = 0.9


def values_of(outputs: Array) -> Array:
    """Exponential from about 0.1 to 1, on either side of zero. Beyond that it is linear: a value
    that grew in proportion could chase its own target without bound."""
    return jax.nn.softplus(outputs - _KNEE) - jax.nn.softplus(-outputs - _KNEE)


def lambda_targets(q: QValues, batch: Batch, decay: float, gap: float) -> PerGoal:
    """The goal that was pursued looks ahead along the whole trace (Peng's Q(λ)). The others do so
    only while the choices were their best too (Watkins's), or they would inherit its mistakes."""
    best, taken = q.max(axis=-1), of_choice(q, batch.trace.choice[:, :, None])
    pursued = batch.trace.goal[..., None] == np.arange(q.shape[2])
    follows = batch.loss_mask & (pursued | (taken == best))[:-1]
    now, shortfall = (jnp.where(batch.loss_mask, each[:-1], 0) for each in (best, best - taken))
    errors = batch.reward + batch.discount * best[1:] - now
    return now + gae(errors, batch.discount, follows, decay) - gap * shortfall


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
    weight_decay: Annotated[float, about("as in AdamW", ge=0)] = 0.05
    average: Annotated[float, about("most updates in the average that is played", ge=1)] = 20.0
    temperature: Annotated[float, about("of choices in training, on log values", gt=0)] = 0.03
    epsilon: Annotated[float, about("share of them that are uniform", ge=0, le=1)] = 0.02
    variety: Annotated[float, about("how far they favour what is untried", ge=0)] = 0.1
    restlessness: Annotated[float, about("the same, in greedy play", ge=0)] = 0.03
    nearness: Annotated[float, about("how far they favour goals within reach", ge=0)] = 0.3
    novelty: Annotated[float, about("weight in them of the value of new sights", ge=0)] = 0.2

    stochastic: ClassVar[bool] = False
    counts_visits: ClassVar[bool] = True

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        batch = _with_novelty(batch)

        def loss(params: Network) -> Loss:
            outputs = self._outputs(params.heads, self.features(params, batch))
            q = mask_logits(values_of(jax.lax.stop_gradient(outputs)), batch.trace.available)
            targets = lambda_targets(q, batch, self.trace_decay, self.gap)
            output, value = (of_choice(x, batch.trace.choice[..., None])[:-1] for x in (outputs, q))
            errors = jnp.where(batch.loss_mask, value - targets, 0)
            # The gradient at the output is the error in the value, so the fit is to the mean.
            return batch.mean(errors * output), {
                "loss": batch.mean(errors**2 / 2),
                "entropy": -batch.mean(batch.trace.log_probability[:-1, :, None]),
                "td_error": batch.mean(jnp.abs(errors)),
                "explained_variance": explained_variance(targets, value, batch.loss_mask),
            }

        state, metrics = self.apply_gradients(state, loss)
        average = optax.incremental_update(state.params, state.learner_state, 1 / self.average)
        return state._replace(learner_state=average), metrics

    def logits(self, heads: Heads, features: Array) -> Float[Array, "... goals choices"]:
        """The values, with novelty's after the controller's goals."""
        return values_of(self._outputs(heads, features))

    def _outputs(self, heads: Heads, features: Array) -> Array:
        """One more for each goal is shared by all choices, as in a dueling head."""
        outputs = heads.policy(features)
        return outputs[..., :-1] + outputs[..., -1:]

    def prospects(self, logits: Array) -> Array:
        return jnp.clip(logits.max(axis=-1), 0, 1)

    def preferences(self, logits: Array, goal: Array, hints: Hints) -> Array:
        q, repeats = logits[goal], jnp.log1p(hints.tries)
        if not hints.training:
            return jnp.sign(q) * _logarithm(jnp.abs(q)) - self.restlessness * repeats
        if not hints.height:
            q += self.novelty * logits[-1]
        # Losses are not judged in proportion, or the smallest cost would put an end to trying.
        liking = _logarithm(jnp.maximum(q, 0)) + jnp.minimum(q, 0) - self.variety * repeats
        if hints.prospects is not None:
            liking += self.nearness * jnp.log(_HOPE + hints.prospects)
        return liking

    def explore(self, logits: Array, progress: Progress | None) -> Array:
        available = logits > RULED_OUT
        if progress is None:
            return mask_logits(jnp.zeros_like(logits), logits == logits.max())
        chances = (1 - self.epsilon) * jax.nn.softmax(logits / self.temperature)
        return jnp.maximum(jnp.log(chances + self.epsilon * available / available.sum()), RULED_OUT)

    def sampler(self, spec: LevelSpec) -> EventReplay:
        sizes = self.replay, self.trace_length, self.batch, self.replay_start
        return EventReplay(*sizes, every=self.every, near_events=self.near_events)

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> Heads:
        shape = len(spec.goals) + (not spec.height), spec.distribution.outputs + 1
        return Heads(Head(features, self.head_layers, shape, layer_norm=True, key=key), None)

    def make_optimiser(self, learning_rate: Any) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(-learning_rate * self.weight_decay)
        return optax.chain(super().make_optimiser(learning_rate), decay)

    def init(self, params: Network, spec: LevelSpec) -> Network:
        return params

    def eval_params(self, state: TrainState) -> Network:
        return state.learner_state

    def check(self, spec: LevelSpec, section: str) -> None:
        check_replay(self.sampler(spec), spec, section)


def _logarithm(value: Array) -> Array:
    return jnp.log1p(value / _NEGLIGIBLE)


def _with_novelty(batch: Batch) -> Batch:
    """The controller gets one more goal, to see new things. It leaves the others' rewards alone."""
    visit, events = batch.trace.visit, batch.feedback.events
    if not (visit and events):
        return batch

    def add(each: Array, one: Array) -> Array:
        return jnp.concatenate([each, one[..., None]], axis=-1)

    return dataclasses.replace(
        batch,
        reward=add(batch.reward, (1 - _NOVELTY_GAMMA) * visit.novelty[1:]),
        discount=add(batch.discount, _NOVELTY_GAMMA * ~events.terminated),
        loss_mask=add(batch.loss_mask, batch.trace.valid[:-1]),
    )
