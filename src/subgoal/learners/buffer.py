"""Where a level keeps its transitions."""

import dataclasses
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.learners.events import EventIndex
from subgoal.learners.transition import Transition
from subgoal.learners.visits import KEYS
from subgoal.networks.trees import shapes_of, zeros


class ReplayBuffer(eqx.Module):
    """A ring for each environment. Transitions are addressed by how many came before them.

    A write costs about as much for a flag as for a vector, so fields of one type share an array.
    """

    frames: tuple[Array, ...]
    fields: dict[str, Array]
    """By type, [capacity, envs, width]."""
    written: Int[Array, " envs"]
    finished: Int[Array, " envs"]
    """How many of those belong to episodes that are over."""
    events: EventIndex | None
    visits: Float[Array, " keys"] | None
    """How often each observation has been written."""
    layout: tuple[Any, Any] = eqx.field(static=True)
    """The shapes of the fields, and their tree."""

    @staticmethod
    def shapes(one: Transition, capacity: int, envs: int, events: Any = None) -> ReplayBuffer:
        leaves, structure = jax.tree.flatten(shapes_of(one._replace(frames=())))
        frames, fields = shapes_of((one.frames, _pack(one)), capacity, envs)
        counts = shapes_of(zeros("int32"), envs)
        visits = shapes_of(zeros("float32"), KEYS) if one.visit else None
        layout = tuple(leaves), structure
        return ReplayBuffer(frames, fields, counts, counts, events, visits, layout)

    @property
    def capacity(self) -> int:
        return len(self.fields["bool"])

    @property
    def oldest(self) -> Int[Array, " envs"]:
        # The slot after the newest is scratch space for `append`.
        return jnp.maximum(self.written - self.capacity + 1, 0)

    def append(self, new: Transition, counts: Bool[Array, " envs"]) -> ReplayBuffer:
        """Add one for each environment where it `counts`, with as many frames as the ring holds."""
        kept = zip(new.frames, self.frames, strict=True)
        rows = tuple(part[:, -ring.shape[2] :] for part, ring in kept), _pack(new)
        slots = (self.written % self.capacity, np.arange(len(counts)))

        def write(ring: Array, row: Array) -> Array:
            return ring.at[slots].set(row, unique_indices=True, mode="promise_in_bounds")

        frames, fields = jax.tree.map(write, (self.frames, self.fields), rows)
        written = self.written + counts
        finished = jnp.where(counts & new.last, written, self.finished)
        events, visits = self.events and self.events.note(new.feedback, counts, self.written), None
        if new.visit and self.visits is not None:
            visits = self.visits.at[new.visit.key].add(1.0 * counts)
        return ReplayBuffer(frames, fields, written, finished, events, visits, self.layout)

    def trace(self, envs: Array, numbers: Int[Array, "time batch"], frames: int) -> Transition:
        """The transitions with those numbers. One is valid only if the next exists.

        Where each holds fewer than `frames` frames, the others come from those before it.
        """

        def read(rings: Any, numbers: Array, envs: Array) -> Any:
            slots = numbers % self.capacity
            return jax.tree.map(
                lambda ring: ring.at[slots, envs].get(mode="promise_in_bounds"), rings
            )

        trace = self.unpack(*read((self.frames, self.fields), numbers, envs))
        if self.frames and self.frames[0].shape[2] < frames:
            back = jnp.minimum(np.arange(frames)[::-1], trace.episode_step[..., None])
            stacks = read(self.frames, numbers[..., None] - back, envs[:, None])
            trace = trace._replace(frames=tuple(stack[:, :, :, 0] for stack in stacks))
        if (visit := trace.visit) and self.visits is not None:
            rarity = jax.lax.rsqrt(jnp.maximum(self.visits[visit.key], 1))
            trace = trace._replace(visit=visit._replace(novelty=visit.novelty * rarity))
        return trace._replace(valid=trace.valid & (numbers + 1 < self.written[envs]))

    def unpack(self, frames: tuple[Array, ...], fields: dict[str, Array]) -> Transition:
        """NumPy's arrays give views."""
        ends, leaves = dict.fromkeys(fields, 0), []
        for leaf in self.layout[0]:
            start, packed = ends[leaf.dtype.name], fields[leaf.dtype.name]
            ends[leaf.dtype.name] = end = start + math.prod(leaf.shape)
            leaves.append(packed[..., start:end].reshape(*packed.shape[:-1], *leaf.shape))
        return self.layout[1].unflatten(leaves)._replace(frames=frames)

    def abandon_episodes(self) -> ReplayBuffer:
        """Outside a program: mark the newest as last, because what followed them is lost."""
        fields, written = jax.tree.map(np.array, (self.fields, self.written))
        stored: Any = self.unpack((), fields)
        newest = ((written - 1) % self.capacity, np.arange(len(written)))
        stored.valid[newest], stored.last[newest] = False, True
        return dataclasses.replace(self, fields=fields, finished=written)


def _pack(transition: Transition) -> dict[str, Array]:
    """All but its frames, with any leading axes, in NumPy or traced."""
    by_type: dict[str, list[Array]] = {}
    for leaf in jax.tree.leaves(transition._replace(frames=())):
        by_type.setdefault(leaf.dtype.name, []).append(leaf.reshape(*transition.last.shape, -1))
    xp: Any = transition.last.__array_namespace__()
    return {name: xp.concat(leaves, axis=-1) for name, leaves in by_type.items()}
