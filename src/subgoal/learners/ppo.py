"""Proximal policy optimisation (Schulman, 2017), for every goal at once.

A step taken for one goal teaches the others off-policy: it is weighted by how much more likely
each of them was to choose the same, as in V-trace (Espeholt, 2018). For the goal that was being
pursued the weight is 1, and this is plain PPO with generalised advantages.

With `highlights`, old traces join each batch, and teach only where they did better than the network
now expects (self-imitation; Oh, 2018).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from subgoal.learners.experience import Ring, Row
from subgoal.learners.highlights import Highlights
from subgoal.learners.learner import Learner, Learning, evaluate, logits_of
from subgoal.learners.returns import PerGoal, advantages, one_step_errors, returns_to_go
from subgoal.learners.value_scale import ValueScale, weighted_mean
from subgoal.networks.network import Network
from subgoal.networks.zeros import widen, zeros, zeros_like

_LARGEST_WEIGHT = 2.0
_VALUE_WEIGHT = 0.5
_WIDEST_CLIP = np.log(16)
_FULL_PACE_DEVIATION = 0.5
"""About that of an untrained policy."""
_AVERAGED_SHARE = 0.1
"""Early on, the average spans only this share of the updates so far."""
_LEAST_ADVANTAGE = 0.01
"""As a share of the largest reward. Normalising does not blow anything smaller up to full size."""


class Targets(NamedTuple):
    weight: PerGoal
    log_probability: PerGoal
    clip: PerGoal
    advantage: PerGoal
    value: PerGoal
    surplus: PerGoal
    """How far the return beat the value, on steps that led to a reward within the trace."""
    deviation: PerGoal | None
    """Of the narrowest continuous action, if there is one."""


def clipped_objective(ratio: Array, advantage: Array, clip: Array, adaptive: bool = True) -> Array:
    """An adaptive clip may pass 1, so its lower end is the reciprocal of its upper."""
    lowest = 1 / (1 + clip) if adaptive else 1 - clip
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, lowest, 1 + clip) * advantage)


class Running(NamedTuple):
    scale: ValueScale
    average: Network
    """Recent weights, averaged. It is spared the noise of single updates, so it plays better."""
    updates: Float[Array, ""]
    highlights: Highlights | None


class PPO(Learner):
    """Its `extra` is `Running`."""

    @property
    def capacity(self) -> int:
        return self.settings.trace_length + self.period + self.settings.frames + 2

    @property
    def work(self) -> float:
        return self.envs * self.period * self.settings.epochs

    def first_extra(self, network: Network, row: Row) -> Running:
        nothing = zeros("float32", network.preferences.shape[0])
        # Reaching a goal is known to pay 1. The size of the task's reward has to be seen.
        unit: Any = np.append(nothing[1:] + 1, np.float32(not self.own_goal))
        scale = ValueScale(nothing, nothing, unit, nothing)
        highlights = None
        if kept := self.settings.highlights and max(self.settings.highlights, self.envs):
            traces = zeros_like(widen(row, kept, self.settings.trace_length + 1))
            highlights = Highlights(traces, zeros("float32", kept))
        return Running(scale, jax.tree.map(np.copy, network), nothing[0], highlights)

    def deployed(self, learning: Learning) -> Network:
        return learning.extra.average

    def due(self, learning: Learning, ring: Ring) -> Bool[Array, ""]:
        unread = self.unread(learning, ring)
        return (unread.sum() >= self.settings.batch) | (unread.max() >= self.settings.trace_length)

    def update(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        settings = self.settings
        trace, learned = self.latest(learning, ring)
        targets = self.targets(learning, trace)
        running: Running = learning.extra
        scale = running.scale.follow(targets.value, targets.weight, trace.reward[1:])
        network = running.scale.hand_over(learning.network, scale)
        targets = targets._replace(
            advantage=targets.advantage - weighted_mean(targets.advantage, targets.weight)
        )
        if highlights := running.highlights:
            trace, targets, highlights = self._with_highlights(learning, trace, targets, key)
        advantage = targets.advantage
        size = jnp.sqrt(weighted_mean(advantage**2, targets.weight))
        targets = targets._replace(
            advantage=advantage / (size + _LEAST_ADVANTAGE * scale.unit + 1e-12),
            value=scale.standardise(targets.value),
        )
        runs, pace = trace.first.shape[1] // settings.minibatches, self._pace(targets)

        def improve(number: Array, learning: Learning) -> Learning:
            start = number % settings.minibatches * runs
            part = jax.tree.map(
                lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, runs, axis=1),
                (trace, targets),
            )
            return self.descend(learning, lambda network: self._loss(network, *part), pace)

        learning = Learning(network, learning.optimiser, learned, None)
        learning = jax.lax.fori_loop(0, settings.epochs * settings.minibatches, improve, learning)
        span = jnp.minimum(1 + _AVERAGED_SHARE * running.updates, settings.average)
        average: Any = optax.incremental_update(learning.network, running.average, 1 / span)
        return learning._replace(extra=Running(scale, average, running.updates + 1, highlights))

    def _pace(self, targets: Targets) -> Array | None:
        """A step of Adam moves a Gaussian's mean by about as much, however narrow it is. Past the
        clip it only swings to and fro, and can drift the wrong way, so steps narrow with it."""
        if targets.deviation is None or not self.settings.adaptive_clip:
            return None
        logs = targets.weight * jnp.log(targets.deviation / _FULL_PACE_DEVIATION)
        return jnp.minimum(jnp.exp(logs.sum() / jnp.maximum(targets.weight.sum(), 1)), 1)

    def _with_highlights(
        self, learning: Learning, trace: Row, targets: Targets, key: PRNGKeyArray
    ) -> tuple[Row, Targets, Highlights]:
        """Add half as many old runs, spread evenly over the minibatches, and keep the best new."""
        minibatches, unit = self.settings.minibatches, learning.extra.scale.unit
        count = minibatches * max(1, self.envs // minibatches // 2)
        slots, old = learning.extra.highlights.draw(count, key)
        again = self.targets(learning, old)
        again = again._replace(
            weight=(again.surplus > 0).astype(float),
            advantage=again.surplus,
            value=again.value - again.advantage + again.surplus,
        )

        def surprise(targets: Targets) -> Array:
            return jnp.sum((targets.surplus / (unit + 1e-12)) ** 2, axis=(0, 2))

        def join(*both: Array) -> Array:
            shares = zip(*(jnp.split(leaf, minibatches, axis=1) for leaf in both), strict=True)
            return jnp.concatenate([share for pair in shares for share in pair], axis=1)

        highlights = learning.extra.highlights.reassess(slots, surprise(again))
        highlights = highlights.admit(trace, surprise(targets))
        return *jax.tree.map(join, (trace, targets), (old, again)), highlights

    def latest(self, learning: Learning, ring: Ring) -> tuple[Row, Array]:
        """A full-length trace that ends in unread steps, and how far it reaches.

        Earlier steps fill it out. They teach nothing again, but gradients flow back through them,
        so a level that chooses seldom still learns what to remember.
        """
        steps = self.settings.trace_length
        learned = learning.learned + jnp.minimum(self.unread(learning, ring), steps)
        starts = jnp.maximum(learned - steps, 0)
        trace = self.read(ring, starts, steps)
        new = starts + np.arange(steps + 1)[:, None] >= learning.learned
        return trace._replace(teaches=trace.teaches & new[..., None]), learned

    def targets(self, learning: Learning, trace: Row) -> Targets:
        evaluated = evaluate(learning.network, trace)
        values = learning.extra.scale.restore(evaluated.values)
        if self.own_goal:
            trace = self._with_foresight(trace, values, learning.extra.scale)
        logits = logits_of(evaluated, trace)
        chosen = self.distribution.log_probability(logits, trace.choice[:, :, None])[:-1]
        likelier = jnp.exp(chosen - trace.log_probability[:-1, :, None])
        weight = jnp.where(trace.teaches[:-1], jnp.minimum(likelier, _LARGEST_WEIGHT), 0)
        errors = one_step_errors(values, trace)
        advantage = advantages(errors, trace.discount[1:], weight, self.settings.trace_decay)
        # The same change of ratio moves the policy less where the choice was rare.
        rarity = -self.distribution.entropy(logits)[:-1] - chosen
        widest = _WIDEST_CLIP * self.settings.adaptive_clip
        clip = self.settings.clip * jnp.exp(jnp.clip(rarity / 2, 0, widest))
        followed = advantages(errors, trace.discount[1:], trace.teaches[:-1], decay=1)
        paid = trace.teaches[:-1] & (returns_to_go(trace) > 0)
        surplus = jnp.where(paid, jnp.maximum(followed, 0), 0)
        deviation = self.distribution.least_deviation(logits[:-1])
        return Targets(weight, chosen, clip, advantage, values[:-1] + advantage, surplus, deviation)

    def _with_foresight(self, trace: Row, values: Array, scale: ValueScale) -> Row:
        """Reaching a goal pays more where it leaves the task better off, and always something."""
        prospects = scale.standardise(trace.reward + trace.discount * values)[..., -1:]
        arrived = (trace.discount == 0) & (trace.reward > 0)
        arrived = arrived.at[..., -1].set(False)
        extra = self.settings.foresight * jnp.tanh(prospects) * arrived
        return trace._replace(reward=trace.reward * (1 + extra))

    def _loss(self, network: Network, trace: Row, targets: Targets) -> Array:
        trace = jax.tree.map(lambda leaf: leaf[:-1], trace)
        evaluated = evaluate(network, trace)
        assert evaluated.values is not None
        logits = logits_of(evaluated, trace)
        chosen = self.distribution.log_probability(logits, trace.choice[:, :, None])
        # The bound keeps a choice that a goal all but ruled out from overflowing.
        ratio = jnp.exp(jnp.minimum(chosen - targets.log_probability, 3))
        actor = -clipped_objective(
            ratio, targets.advantage, targets.clip, self.settings.adaptive_clip
        )
        critic = _VALUE_WEIGHT * (evaluated.values - targets.value) ** 2
        entropy = self.settings.entropy * self.distribution.entropy(logits)
        barrier = self.settings.barrier * self.distribution.barrier(logits)
        losses = targets.weight * (actor + critic - entropy - barrier)
        return losses.sum() / jnp.maximum(targets.weight.sum(), 1)
