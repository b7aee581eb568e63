"""Self-imitation (Oh, 2018): traces that went better than expected are kept, and join later
batches, so that a rare success is learned from many times."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from subgoal.learners.batch import Batch, PerGoal
from subgoal.learners.returns import gae, returns_to_go
from subgoal.learners.transition import Transition


class Highlights(NamedTuple):
    traces: Transition
    """With axes of trace, then time."""
    priorities: Float[Array, " traces"]
    """How far each beat the network's values when it was last seen; 0 for an empty slot."""

    def draw(self, count: int, key: PRNGKeyArray) -> Int[Array, " count"]:
        """Different slots, with chances in proportion to their priorities."""
        luck = jax.random.gumbel(key, self.priorities.shape)
        return jax.lax.top_k(jnp.log(self.priorities + 1e-30) + luck, count)[1]

    def mix_into(self, trace: Transition, recalled: np.ndarray, key: PRNGKeyArray) -> Transition:
        """The new traces, with kept ones at the places that are `recalled`."""
        slots, order = self.draw(recalled.sum(), key), np.argsort(np.argsort(recalled, stable=True))

        def join(new: Array, kept: Array) -> Array:
            return jnp.concatenate([new, kept[slots].swapaxes(0, 1)], axis=1)[:, order]

        return jax.tree.map(join, trace, self.traces)

    def after(
        self, trace: Transition, priorities: Array, recalled: np.ndarray, key: PRNGKeyArray
    ) -> Highlights:
        """Given what `mix_into` made with that key, rate the kept traces again and admit new ones.

        The best new one takes the place of the worst that is kept, and so on, while that is a gain.
        """
        kept = self.priorities.at[self.draw(recalled.sum(), key)].set(priorities[recalled])
        best, chosen = jax.lax.top_k(jnp.where(recalled, -1, priorities), np.sum(~recalled))
        worst, slots = jax.lax.top_k(-kept, len(best))
        slots = jnp.where(best > -worst, slots, len(kept))
        new = Highlights(jax.tree.map(lambda leaf: leaf[:, chosen].swapaxes(0, 1), trace), best)
        old = Highlights(self.traces, kept)
        return jax.tree.map(lambda old, new: old.at[slots].set(new, mode="drop"), old, new)


def recalled_places(envs: int, minibatches: int) -> Bool[np.ndarray, " batch"]:
    """Each minibatch gets half as many kept traces as it has new ones."""
    new = envs // minibatches
    return np.tile(np.arange(new + max(1, new // 2)) >= new, minibatches)


def clipped_advantages(errors: PerGoal, batch: Batch) -> PerGoal:
    """How far the return beat the value, on steps that led to a reward within the trace."""
    advantages = gae(errors, batch.discount, batch.loss_mask, decay=1)
    return jnp.where(batch.loss_mask & (returns_to_go(batch) > 0), jnp.maximum(advantages, 0), 0)
