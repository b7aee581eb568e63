"""Recurrent cells. Each has an input half, which a trace computes for all its steps at once."""

from abc import abstractmethod
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.layers import Dense, draw_weights
from subgoal.settings.records import LevelSettings

State = Float[Array, "... state"]
"""It starts with the cell's output."""


class Cell(eqx.Module):
    drive: Dense
    recurrent: Float[Array, "size gates"]
    gates: eqx.AbstractClassVar[int]
    """The first of them keeps the state."""

    def __init__(self, rng: np.random.Generator, inputs: int, size: int) -> None:
        self.drive = Dense(rng, inputs, self.gates * size, gain=1)
        self.recurrent = draw_weights(rng, size, self.gates * size, gain=1)
        # So that a new cell already holds things for anything from 1 to 20 steps.
        np.asarray(self.drive.bias)[:size] = np.linspace(-1, 3, size)

    @abstractmethod
    def __call__(self, state: State, drive: Float[Array, "... gates"]) -> State: ...


class GRU(Cell):
    """The gated recurrent unit (Cho and others, 2014)."""

    gates: ClassVar[int] = 3

    def __call__(self, state: State, drive: Float[Array, "... gates"]) -> State:
        keep, reset, candidate = jnp.split(drive, 3, axis=-1)
        own_keep, own_reset, own_candidate = jnp.split(state @ self.recurrent, 3, axis=-1)
        candidate = jnp.tanh(candidate + jax.nn.sigmoid(reset + own_reset) * own_candidate)
        return candidate + jax.nn.sigmoid(keep + own_keep) * (state - candidate)


class LSTM(Cell):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). Its state is output, then cell."""

    gates: ClassVar[int] = 4

    def __call__(self, state: State, drive: Float[Array, "... gates"]) -> State:
        output, cell = jnp.split(state, 2, axis=-1)
        keep, write, show, candidate = jnp.split(drive + output @ self.recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        return jnp.concatenate([jax.nn.sigmoid(show) * jnp.tanh(cell), cell], axis=-1)


CELLS: dict[str, type[Cell]] = {"gru": GRU, "lstm": LSTM}


def output_size(settings: LevelSettings) -> int:
    return 0 if settings.memory == "none" else settings.memory_size


def state_size(settings: LevelSettings) -> int:
    return output_size(settings) * (2 if settings.memory == "lstm" else 1)
