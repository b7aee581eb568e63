"""The paper's two plain policy gradients."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from subgoal.learners.batch import Batch
from subgoal.learners.learner import Heads, Learner, Loss, TrainState, Update
from subgoal.learners.returns import explained_variance, returns_to_go, td_errors
from subgoal.learners.samplers import Episodes
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.network import Network
from subgoal.settings.records import about


class ActorCritic(Learner):
    """One-step actor-critic (Sutton and Barto, 2018, section 13.5)."""

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        def loss(params: Network) -> Loss:
            logits, values = self.evaluate(params, batch)
            errors = td_errors(values, batch)
            actor = -jax.lax.stop_gradient(errors) * batch.log_probability(logits)
            fit = explained_variance(values[:-1] + errors, values[:-1], batch.loss_mask)
            return batch.mean(actor + errors**2 / 2), {
                "entropy": batch.mean(batch.spec.distribution.entropy(logits[:-1])),
                "td_error": batch.mean(jnp.abs(errors)),
                "explained_variance": fit,
            }

        return self.apply_gradients(state, loss)


class Reinforce(Learner):
    """REINFORCE with no baseline (Williams, 1992), back-propagated through whole episodes."""

    random_episodes: Annotated[int, about("episodes of uniform choices first", ge=0)] = 0

    def update(self, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Update:
        def loss(params: Network) -> Loss:
            logits, _ = self.evaluate(params, batch)
            log_probability = batch.log_probability(logits)
            log_ratio = log_probability - batch.trace.log_probability[:-1, :, None]
            return -batch.mean(returns_to_go(batch) * log_probability), {
                "entropy": batch.mean(batch.spec.distribution.entropy(logits[:-1])),
                "kl": batch.mean(jnp.expm1(log_ratio) - log_ratio),
            }

        return self.apply_gradients(state, loss)

    def explore(self, logits: Array, progress: Progress | None) -> Array:
        return logits if progress is None else logits * (progress.episodes >= self.random_episodes)

    def sampler(self, spec: LevelSpec) -> Episodes:
        return Episodes()

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> Heads:
        return super().heads(key, features, spec)._replace(value=None)
