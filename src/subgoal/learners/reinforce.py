"""REINFORCE with no baseline (Williams, 1992), back-propagated through whole episodes."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from subgoal.learners.experience import Ring
from subgoal.learners.learner import Learner, Learning, evaluate, logits_of, mean_over
from subgoal.learners.returns import returns_to_go
from subgoal.networks.network import Network


class Reinforce(Learner):
    episodic: ClassVar[bool] = True

    @property
    def _steps(self) -> int:
        return self.longest_episode + self.period - 1

    @property
    def capacity(self) -> int:
        return self._steps + self.period + self.settings.frames + 2

    @property
    def work(self) -> float:
        return self.envs * self.period * 4

    @property
    def needs_values(self) -> bool:
        return False

    def due(self, learning: Learning, ring: Ring) -> Bool[Array, ""]:
        return jnp.any(ring.finished > learning.learned)

    def update(self, learning: Learning, ring: Ring, key: PRNGKeyArray) -> Learning:
        trace = self.read(ring, learning.learned, self._steps)
        finished = learning.learned + np.arange(self._steps + 1)[:, None] < ring.finished
        trace = trace._replace(teaches=trace.teaches & finished[..., None])
        returns = returns_to_go(trace)

        def loss(network: Network) -> Array:
            logits = logits_of(evaluate(network, trace), trace)
            chosen = self.distribution.log_probability(logits, trace.choice[:, :, None])
            return -mean_over(returns * chosen[:-1], trace.teaches[:-1])

        return self.descend(learning, loss)._replace(learned=ring.finished)
