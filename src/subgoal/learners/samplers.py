"""The three ways to read a buffer: fresh steps, whole episodes, and replay.

Each says how large a buffer it needs, when an update is due, and which traces that gets. The
`cursor` counts the transitions of each environment that have been dealt with. `work` is roughly
how many pass through the network in a period.
"""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from subgoal.learners.buffer import ReplayBuffer
from subgoal.learners.spec import LevelSpec
from subgoal.learners.transition import Transition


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
        frames, (which, where) = spec.inputs.frames, jax.random.uniform(key, (2, self.batch))
        envs, time = (which * spec.envs).astype(int), np.arange(self.length + 1)[:, None]
        oldest = jnp.where(buffer.oldest > 0, buffer.oldest + frames - 1, 0)[envs]
        places = jnp.maximum(buffer.written[envs] - self.length - oldest, 1)
        trace = buffer.trace(envs, oldest + (where * places).astype(int) + time, frames)
        # From a cleared memory onward there is nothing to warm up.
        warm = (jnp.cumsum(trace.first, axis=0) > 0) | (time >= self.burn_in)
        return trace._replace(valid=trace.valid & warm), buffer.written


Sampler = Rollouts | Episodes | Replay
