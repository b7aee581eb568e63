"""Proximal policy optimisation (Schulman, 2017), for every goal at once.

A step taken for one goal teaches the others off-policy, weighted by an importance ratio as in
V-trace. For the goal that was being pursued that is 1, and this is plain PPO with GAE.
"""

import dataclasses
from functools import partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.errors import UsageError
from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.learner import Learner, Loss, TrainState, Update, averaged
from subgoal.learners.popart import PopArt
from subgoal.learners.returns import explained_variance, gae, mean_per_goal, td_errors
from subgoal.learners.samplers import Rollouts
from subgoal.learners.spec import LevelSpec
from subgoal.networks.network import Network
from subgoal.networks.trees import zeros
from subgoal.settings.records import about

_LARGEST_IMPORTANCE_RATIO = 2.0
_VALUE_COEFFICIENT = 0.5
_WIDEST_CLIP = np.log(16)
_FULL_RATE_DEVIATION = 0.5
"""About that of an untrained policy."""
_LEAST_ADVANTAGE = 0.01
"""As a share of the largest reward. Normalising does not blow anything smaller up to full size."""


class PPOState(NamedTuple):
    popart: PopArt
    average: Network
    updates: Float[Array, ""]


class Targets(NamedTuple):
    """What stays fixed during the epochs."""

    weight: PerGoal
    """The importance ratio, truncated; 0 outside the loss mask."""
    old_log_probability: PerGoal
    clip: PerGoal
    advantage: PerGoal
    value: PerGoal

    def mean(self, values: PerGoal) -> Float[Array, ""]:
        return jnp.sum(self.weight * values) / jnp.maximum(self.weight.sum(), 1)


def clipped_objective(ratio: Array, advantage: Array, clip: Array, adaptive: bool = True) -> Array:
    """An adaptive clip may pass 1, so its lower end is the reciprocal of its upper."""
    lowest = 1 / (1 + clip) if adaptive else 1 - clip
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, lowest, 1 + clip) * advantage)


class PPO(Learner):
    """`subgoal list rh-ppo` explains its settings."""

    trace_length: Annotated[int, about("steps unrolled (sequence_length)", ge=1, le=4096)] = 32
    batch: Annotated[int, about("new steps that start an update", ge=1, le=1 << 20)] = 64
    epochs: Annotated[int, about("passes over a batch (n_epochs)", ge=1, le=1000)] = 4
    minibatches: Annotated[int, about("updates per pass (num_minibatches)", ge=1, le=1000)] = 2
    clip: Annotated[float, about("how far a ratio may leave 1 (clip_range)", gt=0)] = 0.2
    adaptive_clip: Annotated[bool, about("widen it for rare choices; slow narrow Gaussians")] = True
    entropy: Annotated[float, about("weight of the entropy bonus (ent_coef)", ge=0)] = 0.04
    trace_decay: Annotated[float, about("λ of the targets (gae_lambda)", ge=0, le=1)] = 0.8
    average: Annotated[float, about("most updates in the average that is played", ge=1)] = 30.0
    all_goals: Annotated[bool, about("learn about every goal from each step")] = True

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        old: PPOState = state.learner_state

        # Advantages and value targets, under the weights as they are now.
        logits, values = self.evaluate(state.params, batch)
        values = old.popart.denormalise(values)
        targets = self.targets(logits, values, batch)

        # Normalise both.
        popart = old.popart.update(targets.value, targets.weight, batch.reward)
        fit = explained_variance(targets.value, values[:-1], targets.weight, popart.deviation)
        centred = targets.advantage - mean_per_goal(targets.advantage, targets.weight)
        deviation = jnp.sqrt(mean_per_goal(centred**2, targets.weight))
        advantage = centred / (deviation + _LEAST_ADVANTAGE * popart.unit + 1e-12)
        targets = targets._replace(advantage=advantage, value=popart.normalise(targets.value))
        state = state._replace(params=old.popart.preserve_outputs(state.params, popart))

        # Several epochs of gradient steps on minibatches.
        size = batch.reward.shape[1] // self.minibatches
        rate_scale = self._rate_scale(logits, batch, targets)

        def step(state: TrainState, start: Any) -> Update:
            cut = partial(jax.lax.dynamic_slice_in_dim, start_index=start, slice_size=size, axis=1)
            loss = partial(self.loss, *jax.tree.map(cut, (batch, targets)))
            return self.apply_gradients(state, loss, rate_scale)

        starts = np.tile(np.arange(self.minibatches) * size, self.epochs)
        state, metrics = jax.lax.scan(step, state._replace(learner_state=None), starts)

        average = averaged(state.params, old.average, old.updates, self.average)
        state = state._replace(learner_state=PPOState(popart, average, old.updates + 1))
        return state, {**jax.tree.map(jnp.mean, metrics), "explained_variance": fit}

    def targets(self, logits: Array, values: Array, batch: Batch) -> Targets:
        log_probability = batch.log_probability(logits)
        importance = jnp.exp(log_probability - batch.trace.log_probability[:-1, :, None])
        weight = jnp.where(batch.loss_mask, jnp.minimum(importance, _LARGEST_IMPORTANCE_RATIO), 0)
        advantage = gae(td_errors(values, batch), batch.discount, weight, self.trace_decay)
        # The same change of ratio moves the policy less where the choice was rare.
        rarity = -batch.spec.distribution.entropy(logits[:-1]) - log_probability
        clip = self.clip * jnp.exp(jnp.clip(rarity / 2, 0, _WIDEST_CLIP * self.adaptive_clip))
        return Targets(weight, log_probability, clip, advantage, values[:-1] + advantage)

    def loss(self, batch: Batch, targets: Targets, params: Network) -> Loss:
        # The last transition only served to bootstrap.
        batch = dataclasses.replace(batch, trace=jax.tree.map(lambda leaf: leaf[:-1], batch.trace))
        (logits, values), distribution = self.evaluate(params, batch), batch.spec.distribution
        # The bound keeps a choice that a goal all but ruled out from overflowing.
        log_ratio = jnp.minimum(batch.log_probability(logits) - targets.old_log_probability, 3)
        ratio, entropy = jnp.exp(log_ratio), distribution.entropy(logits)
        policy_loss = -clipped_objective(ratio, targets.advantage, targets.clip, self.adaptive_clip)
        value_loss = (values - targets.value) ** 2
        loss = targets.mean(policy_loss + _VALUE_COEFFICIENT * value_loss - self.entropy * entropy)
        return loss, {"entropy": targets.mean(entropy), "kl": targets.mean(ratio - 1 - log_ratio)}

    def sampler(self, spec: LevelSpec) -> Rollouts:
        return Rollouts(self.trace_length, self.batch, self.epochs)

    def check(self, spec: LevelSpec, section: str) -> None:
        if spec.envs % self.minibatches:
            raise UsageError(
                f"training.envs ({spec.envs}) must be a multiple of {section}.minibatches "
                f"({self.minibatches}). Change either."
            )

    def init(self, params: Network, spec: LevelSpec) -> PPOState:
        nothing = zeros("float32", len(spec.goals))
        # Reaching a goal is known to pay 1. The size of the task's reward has to be seen.
        unit: Any = np.float32(~spec.is_own)
        return PPOState(PopArt(nothing, nothing, unit, nothing), params, nothing[0])

    def eval_params(self, state: TrainState) -> Network:
        return state.learner_state.average

    def _rate_scale(self, logits: Array, batch: Batch, targets: Targets) -> Array | float:
        """A step of Adam moves a Gaussian's mean by about as much, however narrow it is. Past the
        clip it only swings to and fro, and can drift the wrong way, so steps narrow with it."""
        log_deviations = batch.spec.distribution.log_deviations(logits[:-1])
        if not (log_deviations and self.adaptive_clip):
            return 1.0
        narrowest = jnp.concatenate(log_deviations, axis=-1).min(axis=-1)
        return jnp.minimum(jnp.exp(targets.mean(narrowest - np.log(_FULL_RATE_DEVIATION))), 1)
