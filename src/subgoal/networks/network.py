"""A level's network: encoder, memory or none, and heads with one set of outputs per goal.

The goal selects outputs and is not an input. So one pass answers for every goal, and an option
that times out can bootstrap from a step on which another goal is already being pursued.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from subgoal.networks.encoder import Encoder, Inputs
from subgoal.networks.layers import Dense, Perceptron
from subgoal.networks.memory import CELLS, Cell, State, state_size
from subgoal.settings.records import LevelSettings
from subgoal.tasks.spec import ArraySpec

Hidden = Float[Array, "... hidden"]


class Head(eqx.Module):
    """It starts out at zero, so that no choice is preferred and no reward is imagined."""

    hidden: Perceptron
    output: Dense
    shape: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self, rng: np.random.Generator, inputs: int, widths: tuple[int, ...], shape: tuple[int, ...]
    ) -> None:
        self.hidden, self.shape = Perceptron(rng, inputs, widths), shape
        self.output = Dense(rng, self.hidden.width, int(np.prod(shape)), gain=0)

    def __call__(self, hidden: Hidden) -> Array:
        return self.output(self.hidden(hidden)).reshape(*hidden.shape[:-1], *self.shape)


class Network(eqx.Module):
    encoder: Encoder
    memory: Cell | None
    preferences: Head
    """Per goal: logits, a Gaussian's parameters, or the choices' advantages."""
    values: Head | None
    bypass: bool = eqx.field(static=True)
    state_size: int = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        settings: LevelSettings,
        parts: tuple[ArraySpec, ...],
        context: int,
        goals: int,
        outputs: int,
        with_values: bool,
    ) -> None:
        self.encoder, self.bypass = Encoder(rng, settings, parts, context), settings.bypass
        width, self.memory = self.encoder.dense.width, None
        self.state_size = state_size(settings)
        if settings.memory != "none":
            self.memory = CELLS[settings.memory](rng, width, settings.memory_size)
            width = settings.memory_size + width * self.bypass
        self.preferences = Head(rng, width, settings.head_layers, (goals, outputs))
        self.values = Head(rng, width, settings.head_layers, (goals,)) if with_values else None

    def step(self, state: State, inputs: Inputs) -> tuple[State, Hidden]:
        features = self.encoder(inputs)
        if self.memory is not None:
            state = self.memory(state, self.memory.drive(features))
        return state, self._hidden(state, features)

    def unroll(self, state: State, inputs: Inputs, first: Bool[Array, "time ..."]) -> Hidden:
        """What `step` gives along a trace, where the memory is cleared before each `first`."""
        features = self.encoder(inputs)
        if (memory := self.memory) is None:
            return features

        def advance(state: State, step: tuple[Array, Array]) -> tuple[State, State]:
            drive, first = step
            state = memory(jnp.where(first[..., None], 0, state), drive)
            return state, state

        _, states = jax.lax.scan(advance, state, (memory.drive(features), first))
        return self._hidden(states, features)

    def _hidden(self, state: State, features: Array) -> Hidden:
        if self.memory is None:
            return features
        output = state[..., : len(self.memory.recurrent)]
        return jnp.concatenate([output, features], axis=-1) if self.bypass else output
