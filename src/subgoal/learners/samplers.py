"""The ways to read a buffer: fresh steps, whole episodes, and replay.

Each says how large a buffer it needs, when an update is due, and which traces that gets. The
`cursor` counts the transitions of each environment that have been dealt with. `work` is roughly
how many pass through the network in a period.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from subgoal.learners.buffer import ReplayBuffer
from subgoal.learners.spec import LevelSpec
from subgoal.learners.transition import Transition

_MOVES_PER_HIGHER_UPDATE = 16


@dataclass(frozen=True)
class Rollouts:
    """On-policy: each step once, in a trace from every environment.

    Earlier steps fill a trace out. They are masked, but gradients flow back through them, so a
    level that chooses seldom still learns what to remember.

    Args:
        length: The steps in a trace.
        batch: An update is due when so many are new, or when one environment has a whole trace.
        epochs: How often the learner goes over them. It only sizes the chunks of training.
    """

    length: int
    batch: int = 1
    epochs: int = 1
    updates: ClassVar[int] = 1

    def capacity(self, spec: LevelSpec) -> int:
        return self.length + spec.period + spec.inputs.frames + 2

    def work(self, spec: LevelSpec) -> int:
        return spec.envs * spec.period * self.epochs

    def due(self, buffer: ReplayBuffer, cursor: Array) -> Bool[Array, ""]:
        new = jnp.maximum(buffer.written - 1, 0) - cursor
        return (new.sum() >= self.batch) | (new.max() >= self.length)

    def sample(
        self, buffer: ReplayBuffer, cursor: Array, spec: LevelSpec, key: PRNGKeyArray
    ) -> tuple[Transition, Array]:
        end = jnp.clip(buffer.written - 1, 0, cursor + self.length)
        numbers = jnp.maximum(end - self.length, 0) + np.arange(self.length + 1)[:, None]
        trace = buffer.trace(jnp.arange(spec.envs), numbers, spec.inputs.frames)
        return trace._replace(valid=trace.valid & (numbers >= cursor)), end


@dataclass(frozen=True)
class Episodes:
    """On-policy: each episode once, whole, as soon as it is over."""

    updates: ClassVar[int] = 1

    def capacity(self, spec: LevelSpec) -> int:
        return spec.longest_episode + 2 * spec.period + spec.inputs.frames + 1

    def work(self, spec: LevelSpec) -> int:
        return spec.envs * spec.period * 4

    def due(self, buffer: ReplayBuffer, cursor: Array) -> Bool[Array, ""]:
        return jnp.any(buffer.finished > cursor)

    def sample(
        self, buffer: ReplayBuffer, cursor: Array, spec: LevelSpec, key: PRNGKeyArray
    ) -> tuple[Transition, Array]:
        numbers = cursor + np.arange(spec.longest_episode + spec.period)[:, None]
        trace = buffer.trace(jnp.arange(spec.envs), numbers, spec.inputs.frames)
        return trace._replace(valid=trace.valid & (numbers < buffer.finished)), buffer.finished


@dataclass(frozen=True)
class Replay:
    """Off-policy: traces from uniform places in the buffer. None joins new data to old.

    Args:
        size: The transitions that are kept.
        length: The steps in a trace.
        batch: The traces in an update.
        start: Learning starts when so many transitions are stored.
        burn_in: So many first steps of a trace only warm the memory up.
        updates: Per training period.
    """

    size: int
    length: int
    batch: int
    start: int = 0
    burn_in: int = 0
    updates: int = 1

    def capacity(self, spec: LevelSpec) -> int:
        return max(self.size // spec.envs, self.length + spec.inputs.frames + 2)

    def work(self, spec: LevelSpec) -> int:
        return self.updates * self.batch * (self.length + 1)

    def due(self, buffer: ReplayBuffer, cursor: Array) -> Bool[Array, ""]:
        return (buffer.written.sum() > cursor.sum()) & (buffer.written.sum() >= self.start)

    def sample(
        self, buffer: ReplayBuffer, cursor: Array, spec: LevelSpec, key: PRNGKeyArray
    ) -> tuple[Transition, Array]:
        envs, starts = self._starts(buffer, spec, key)
        time = np.arange(self.length + 1)[:, None]
        trace = buffer.trace(envs, starts + time, spec.inputs.frames)
        # From a cleared memory onward there is nothing to warm up.
        warm = (jnp.cumsum(trace.first, axis=0) > 0) | (time >= self.burn_in)
        return trace._replace(valid=trace.valid & warm), self._dealt_with(buffer, cursor, spec)

    def _starts(self, buffer: ReplayBuffer, spec: LevelSpec, key: Array) -> tuple[Array, Array]:
        which, where = jax.random.uniform(key, (2, self.batch))
        envs = (which * spec.envs).astype(int)
        oldest, places = self._room(buffer, spec, envs)
        return envs, oldest + (where * places).astype(int)

    def _room(self, buffer: ReplayBuffer, spec: LevelSpec, envs: Array) -> tuple[Array, Array]:
        """The first place where a trace can start, and how many such places there are."""
        oldest = jnp.where(buffer.oldest > 0, buffer.oldest + spec.inputs.frames - 1, 0)[envs]
        return oldest, jnp.maximum(buffer.written[envs] - self.length - oldest, 1)

    def _dealt_with(self, buffer: ReplayBuffer, cursor: Array, spec: LevelSpec) -> Array:
        return buffer.written


@dataclass(frozen=True, kw_only=True)
class EventReplay(Replay):
    """Replay that keeps pace with new transitions, and dwells on events.

    Args:
        every: An update is due for so many new transitions. Only the cursor's sum counts.
        near_events: The share of traces that start at most two lengths before an event.
    """

    every: int
    near_events: float

    def work(self, spec: LevelSpec) -> int:
        return self._most_updates(spec) * super().work(spec)

    def due(self, buffer: ReplayBuffer, cursor: Array) -> Bool[Array, ""]:
        return buffer.written.sum() >= jnp.maximum(cursor.sum() + self.every, self.start)

    def _starts(self, buffer: ReplayBuffer, spec: LevelSpec, key: Array) -> tuple[Array, Array]:
        assert buffer.events
        for_events, for_places = jax.random.split(key)
        which, where = jax.random.uniform(for_places, (2, self.batch))
        envs, events = buffer.events.draw(self.batch, for_events)
        near = np.arange(self.batch) < self.near_events * self.batch
        near &= events > buffer.oldest[envs]
        envs = jnp.where(near, envs, (which * spec.envs).astype(int))
        oldest, places = self._room(buffer, spec, envs)
        # Drawn from beyond both ends, or the newest steps would hardly be in any trace.
        anywhere = oldest + (where * (places + self.length)).astype(int) - self.length // 2
        starts = jnp.where(near, events - 1 - (where * 2 * self.length).astype(int), anywhere)
        return envs, jnp.clip(starts, oldest, oldest + places - 1)

    def _dealt_with(self, buffer: ReplayBuffer, cursor: Array, spec: LevelSpec) -> Array:
        least = buffer.written.sum() - self._most_updates(spec) * self.every + 1
        return cursor.at[0].add(jnp.maximum(self.every, least - cursor.sum()))

    def _most_updates(self, spec: LevelSpec) -> int:
        """In a period. Without a limit, options of one move would make a higher level very slow."""
        every = max(self.every, _MOVES_PER_HIGHER_UPDATE * bool(spec.height))
        return math.ceil(spec.envs * spec.period / every)


Sampler = Rollouts | Episodes | Replay
