"""Q-learning from replayed runs of steps, with a target network that follows softly."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from subgoal.learners.experience import Ring, Row
from subgoal.learners.learner import Learner, Learning, evaluate, logits_of, mean_over
from subgoal.learners.returns import PerGoal, advantages
from subgoal.networks.network import Network

QValues = Float[Array, "rows runs goals choices"]


def q_values(network: Network, trace: Row) -> QValues:
    """Unavailable choices are ruled out. A network with values is dueling (Wang, 2016)."""
    evaluated = evaluate(network, trace)
    if evaluated.values is not None:
        advantages = evaluated.preferences - evaluated.preferences.mean(axis=-1, keepdims=True)
        evaluated = evaluated._replace(preferences=evaluated.values[..., None] + advantages)
    return logits_of(evaluated, trace)


def q_errors(q: QValues, target_q: QValues, trace: Row, double: bool, decay: float = 0) -> PerGoal:
    """If `double`, the online network picks the next choice and the target network values it.

    With a `decay`, targets look further ahead while the choices were greedy (Watkins's Q(λ)).
    """
    best, taken = jnp.argmax(q if double else target_q, axis=-1), trace.choice[:, :, None]
    target = trace.reward[1:] + trace.discount[1:] * _of_choice(target_q, best)[1:]
    expected = jnp.where(trace.teaches, _of_choice(target_q, taken), 0)[:-1]
    greedy = (trace.teaches & (best == taken))[:-1]
    target = expected + advantages(target - expected, trace.discount[1:], greedy, decay)
    return jax.lax.stop_gradient(target) - _of_choice(q, taken)[:-1]


def _of_choice(q: Array, choice: Array) -> Array:
    return jnp.sum(jnp.where(choice[..., None] == jnp.arange(q.shape[-1]), q, 0), axis=-1)


class QLearning(Learner):
    """Its `extra` is the target network."""

    samples: ClassVar[bool] = False

    @property
    def capacity(self) -> int:
        return self.settings.replay // self.envs

    @property
    def work(self) -> float:
        return self.settings.updates * self.settings.batch * (self.settings.trace_length + 1)

    @property
    def needs_values(self) -> bool:
        return self.settings.dueling

    def first_extra(self, network: Network, row: Row) -> Network:
        return jax.tree.map(np.copy, network)

    def deployed(self, learning: Learning) -> Network:
        return learning.extra if self.settings.play_target else learning.network

    def due(self, learning: Learning, ring: Ring) -> Bool[Array, ""]:
        stored = ring.written.sum()
        return (stored > learning.learned.sum()) & (stored >= self.settings.replay_start)

    def update(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        def replay(learning: Learning, draws: Array) -> tuple[Learning, None]:
            return self._fit(learning, self.draw_runs(ring, draws)), None

        draws = jax.random.uniform(key, (self.settings.updates, 2, self.settings.batch))
        return jax.lax.scan(replay, learning, draws)[0]._replace(learned=ring.written)

    def draw_runs(self, ring: Ring, draws: Float[Array, "2 runs"]) -> Row:
        """Runs of consecutive steps from uniform places in the ring, less their warm-up.

        A run never passes the newest row, so it never joins new data to old.
        """
        settings = self.settings
        envs = (draws[0] * self.envs).astype(int)
        oldest = jnp.where(ring.oldest > 0, ring.oldest + settings.frames - 1, 0)[envs]
        places = jnp.maximum(ring.written[envs] - settings.trace_length - oldest, 1)
        starts = oldest + (draws[1] * places).astype(int)
        trace = ring.trace(envs, starts, settings.trace_length, settings.frames)
        # From a cleared memory onward there is nothing to warm up.
        exact = jnp.cumsum(trace.first, axis=0) > 0
        warm = exact | (jnp.arange(settings.trace_length + 1)[:, None] >= settings.warm_up)
        return trace._replace(teaches=trace.teaches & warm[..., None])

    def _fit(self, learning: Learning, trace: Row) -> Learning:
        settings, target_q = self.settings, q_values(learning.extra, trace)

        def loss(network: Network) -> Array:
            q = q_values(network, trace)
            errors = q_errors(q, target_q, trace, settings.double, settings.trace_decay)
            errors = jnp.where(trace.teaches[:-1], errors, 0)
            losses = optax.huber_loss(errors) if settings.huber else errors**2 / 2
            return mean_over(losses, trace.teaches[:-1])

        learning = self.descend(learning, loss)
        rate = self.settings.target_rate
        return learning._replace(
            extra=optax.incremental_update(learning.network, learning.extra, rate)
        )
