"""Where a level keeps its transitions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from subgoal.learners.transition import Transition


class ReplayBuffer(NamedTuple):
    """A ring for each environment. Transitions are addressed by how many came before them."""

    transitions: Transition
    written: Int[Array, " envs"]
    finished: Int[Array, " envs"]
    """How many of those belong to episodes that are over."""

    @property
    def capacity(self) -> int:
        return len(self.transitions.first)

    @property
    def oldest(self) -> Int[Array, " envs"]:
        # The slot after the newest is scratch space for `append`.
        return jnp.maximum(self.written - self.capacity + 1, 0)

    def append(self, new: Transition, counts: Bool[Array, " envs"]) -> "ReplayBuffer":
        """Add one for each environment where it `counts`, with as many frames as the ring holds."""
        kept = zip(new.frames, self.transitions.frames, strict=True)
        new = new._replace(frames=tuple(part[:, -stored.shape[2] :] for part, stored in kept))
        slots = (self.written % self.capacity, np.arange(len(counts)))

        def write(stored: Array, new: Array) -> Array:
            return stored.at[slots].set(new, unique_indices=True, mode="promise_in_bounds")

        written = self.written + counts
        finished = jnp.where(counts & new.last, written, self.finished)
        return ReplayBuffer(jax.tree.map(write, self.transitions, new), written, finished)

    def trace(self, envs: Array, numbers: Int[Array, "time batch"], frames: int) -> Transition:
        """The transitions with those numbers. One is valid only if the next exists.

        Where each holds fewer than `frames` frames, the others come from those before it.
        """

        def read(stored: Array, slots: Array, envs: Array) -> Array:
            return stored.at[slots, envs].get(mode="promise_in_bounds")

        slots, held = numbers % self.capacity, self.transitions.frames
        trace = jax.tree.map(lambda stored: read(stored, slots, envs), self.transitions)
        if held and held[0].shape[2] < frames:
            back = jnp.minimum(np.arange(frames)[::-1], trace.episode_step[..., None])
            earlier = (numbers[..., None] - back) % self.capacity
            stacks = tuple(read(part[:, :, 0], earlier, envs[:, None]) for part in held)
            trace = trace._replace(frames=stacks)
        return trace._replace(valid=trace.valid & (numbers + 1 < self.written[envs]))

    def abandon_episodes(self) -> "ReplayBuffer":
        """Outside a program: mark the newest as last, because what followed them is lost."""
        stored = self.transitions
        valid, last, written = jax.tree.map(np.array, (stored.valid, stored.last, self.written))
        newest = ((written - 1) % self.capacity, np.arange(len(written)))
        valid[newest], last[newest] = False, True
        return ReplayBuffer(stored._replace(valid=valid, last=last), written, written.copy())
