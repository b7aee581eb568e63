"""What a level remembers with."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from subgoal.networks.layers import Dense, keys_from
from subgoal.networks.trees import select, zeros


class Memory(eqx.Module):
    """A recurrent layer, whose state is any tree of arrays. Give a subclass as `memory`.

    It is built as `MyMemory(inputs, size, key=key)`, from the sizes of its input and its output.
    A further parameter of its `__init__`, such as `rank`, is the setting `memory_rank`.
    """

    @abstractmethod
    def initial(self) -> PyTree:
        """The state at the start of an episode."""

    @abstractmethod
    def __call__(self, state: PyTree, x: Float[Array, " inputs"]) -> tuple[PyTree, Array]:
        """One step in one environment. Returns the next state, and the output."""

    def unroll(
        self, state: PyTree, xs: Float[Array, "time inputs"], is_first: Bool[Array, " time"]
    ) -> Float[Array, "time size"]:
        """The outputs along a trace. Override it if there is a faster way than step by step.

        Args:
            state: From before the first step.
            xs: The inputs.
            is_first: The steps before which the state goes back to `initial`.
        """
        return self._scan(self, state, xs, is_first)

    def _scan(self, cell: Callable, state: PyTree, xs: Array, is_first: Array) -> Array:
        def step(state: PyTree, given: tuple[Array, Array]) -> tuple[PyTree, Array]:
            x, first = given
            return cell(select(first, self.initial(), state), x)

        return jax.lax.scan(step, state, (xs, is_first))[1]


class GatedMemory(Memory):
    """Along a trace, the input projection of all steps is one product, made before the scan."""

    projection: Dense
    recurrent: Float[Array, "size gates"]
    gates: eqx.AbstractClassVar[int]
    """The first of them keeps the state."""

    def __init__(self, inputs: int, size: int, *, key: PRNGKeyArray) -> None:
        keys = keys_from(key)
        self.projection = Dense(inputs, self.gates * size, gain=1, key=next(keys))
        self.recurrent = Dense(size, self.gates * size, gain=1, key=next(keys)).weight
        # So that a new cell already holds things for anything from 1 to 20 steps.
        np.asarray(self.projection.bias)[:size] = np.linspace(-1, 3, size)

    @abstractmethod
    def recur(self, state: PyTree, projected: Float[Array, " gates"]) -> tuple[PyTree, Array]: ...

    def __call__(self, state: PyTree, x: Array) -> tuple[PyTree, Array]:
        return self.recur(state, self.projection(x))

    def unroll(self, state: PyTree, xs: Array, is_first: Array) -> Array:
        return self._scan(self.recur, state, self.projection(xs), is_first)


class GRU(GatedMemory):
    """The gated recurrent unit (Cho and others, 2014)."""

    gates: ClassVar[int] = 3

    def initial(self) -> Array:
        return zeros("float32", len(self.recurrent))

    def recur(self, state: Array, projected: Array) -> tuple[Array, Array]:
        update, reset, candidate = jnp.split(projected, 3)
        own_update, own_reset, own_candidate = jnp.split(state @ self.recurrent, 3)
        candidate = jnp.tanh(candidate + jax.nn.sigmoid(reset + own_reset) * own_candidate)
        state = candidate + jax.nn.sigmoid(update + own_update) * (state - candidate)
        return state, state


class LSTM(GatedMemory):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). Its state is (output, cell)."""

    gates: ClassVar[int] = 4

    def initial(self) -> tuple[Array, Array]:
        return (zeros("float32", len(self.recurrent)),) * 2

    def recur(self, state: tuple[Array, Array], projected: Array) -> tuple[PyTree, Array]:
        output, cell = state
        forget, write, show, candidate = jnp.split(projected + output @ self.recurrent, 4)
        cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        output = jax.nn.sigmoid(show) * jnp.tanh(cell)
        return (output, cell), output
