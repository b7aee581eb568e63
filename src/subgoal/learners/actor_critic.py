"""One-step actor-critic (Sutton and Barto, 2018, section 13.5)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from subgoal.learners.experience import Ring
from subgoal.learners.learner import Learner, Learning, evaluate, logits_of, mean_over
from subgoal.learners.returns import one_step_errors
from subgoal.networks.network import Network


class ActorCritic(Learner):
    @property
    def capacity(self) -> int:
        return self.period + self.settings.frames + 2

    @property
    def work(self) -> float:
        return self.envs * (self.period + 1)

    def due(self, learning: Learning, ring: Ring) -> Bool[Array, ""]:
        return jnp.any(self.unread(learning, ring) > 0)

    def update(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        trace = self.read(ring, learning.learned, self.period)

        def loss(network: Network) -> Array:
            evaluated = evaluate(network, trace)
            assert evaluated.values is not None
            errors = one_step_errors(evaluated.values, trace)
            logits = logits_of(evaluated, trace)
            chosen = self.distribution.log_probability(logits, trace.choice[:, :, None])
            actor = -jax.lax.stop_gradient(errors) * chosen[:-1]
            return mean_over(actor + errors**2 / 2, trace.teaches[:-1])

        learned = learning.learned + self.unread(learning, ring)
        return self.descend(learning, loss)._replace(learned=learned)
