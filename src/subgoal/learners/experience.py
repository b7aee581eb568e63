"""The one shape of every level's experience, and the ring that stores it.

A level writes a row each time it chooses, and one more when the episode ends. A row holds what
the choice before it earned, so a step is two neighbouring rows, and each frame is kept once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.networks.encoder import Inputs


class Row(NamedTuple):
    """With leading axes of time and environment, it is a trace."""

    inputs: Inputs
    memory: Float[Array, "... state"] | None
    """Before it saw these inputs."""
    first: Bool[Array, "..."]
    """The memory was cleared for this row."""
    last: Bool[Array, "..."]
    """The episode is over: nothing was chosen, and the inputs only serve to bootstrap."""
    age: Int[Array, "..."]
    """Moves since the episode began."""
    reward: Float[Array, "... goals"]
    """What the previous choice earned toward each of the level's goals."""
    discount: Float[Array, "... goals"]
    """What this row's value is worth to the previous choice; 0 if that goal's return ended."""
    teaches: Bool[Array, "... goals"]
    """The goals that may learn from this row's choice."""
    available: Bool[Array, "... goals choices"] | None
    """An action mask is the same for every goal, so it is kept once."""
    choice: Array
    log_probability: Float[Array, "..."]


class Ring(NamedTuple):
    """The latest rows of each environment. They are addressed by how many came before."""

    rows: Row
    written: Int[Array, " envs"]
    finished: Int[Array, " envs"]
    """How many of those belong to episodes that are over."""

    @property
    def capacity(self) -> int:
        return len(self.rows.first)

    @property
    def oldest(self) -> Int[Array, " envs"]:
        # The slot after the newest row is scratch space for `append`.
        return jnp.maximum(self.written - self.capacity + 1, 0)

    def append(self, rows: Row, valid: Bool[Array, " envs"]) -> "Ring":
        """Add a row for each environment where `valid`, with as many frames as the ring holds."""
        kept = zip(rows.inputs.frames, self.rows.inputs.frames, strict=True)
        frames = tuple(new[:, -stored.shape[2] :] for new, stored in kept)
        rows = rows._replace(inputs=rows.inputs._replace(frames=frames))
        slots = (self.written % self.capacity, np.arange(len(valid)))

        def write(stored: Array, new: Array) -> Array:
            return stored.at[slots].set(new, unique_indices=True, mode="promise_in_bounds")

        written = self.written + valid
        finished = jnp.where(valid & rows.last, written, self.finished)
        return Ring(jax.tree.map(write, self.rows, rows), written, finished)

    def trace(
        self, envs: Int[Array, " runs"], starts: Int[Array, " runs"], steps: int, frames: int = 1
    ) -> Row:
        """`steps + 1` rows from each start. A row teaches only if the next one exists.

        Where a row holds fewer than `frames` frames, the others come from the rows before it.
        """
        numbers = starts + np.arange(steps + 1)[:, None]

        def read(stored: Array, numbers: Array, envs: Array) -> Array:
            return stored.at[numbers % self.capacity, envs].get(mode="promise_in_bounds")

        trace = jax.tree.map(lambda stored: read(stored, numbers, envs), self.rows)
        held = self.rows.inputs.frames
        if held and held[0].shape[2] < frames:
            earlier = numbers[..., None] - jnp.minimum(
                np.arange(frames)[::-1], trace.age[..., None]
            )
            stacks = tuple(read(part[:, :, 0], earlier, envs[:, None]) for part in held)
            trace = trace._replace(inputs=trace.inputs._replace(frames=stacks))
        complete = numbers + 1 < self.written[envs]
        return trace._replace(teaches=trace.teaches & complete[..., None])

    def abandon_episodes(self) -> "Ring":
        """Outside a program: mark the newest rows as last, because what followed them is lost."""
        teaches, last, written = jax.tree.map(
            np.array, (self.rows.teaches, self.rows.last, self.written)
        )
        newest = ((written - 1) % self.capacity, np.arange(len(written)))
        teaches[newest], last[newest] = False, True
        return Ring(self.rows._replace(teaches=teaches, last=last), written, written.copy())
