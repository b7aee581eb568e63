"""A level's network: an encoder, a memory or none, and the learner's heads.

The goal selects outputs and is not an input. So one pass answers for every goal, and an option
that times out can bootstrap from a step on which another goal is already being pursued. A goal's
argument enters in its head, so the same holds for that.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from subgoal.errors import UsageError
from subgoal.networks.encoder import Encoder
from subgoal.networks.inputs import Inputs
from subgoal.networks.memory import Memory
from subgoal.networks.trees import Filtered


class Modules(NamedTuple):
    encoder: Encoder
    memory: Memory | None
    heads: PyTree


class Network(Filtered):
    """One level's weights. Its leaves are arrays, so `jax.grad` and Optax take it as it is."""

    bypass: bool = eqx.field(static=True)
    """Whether the heads see the memory's input beside its output."""
    memory_size: int = eqx.field(static=True)

    def __init__(self, modules: Modules, bypass: bool, memory_size: int) -> None:
        super().__init__(modules)
        self.bypass, self.memory_size = bypass, memory_size
        for path, leaf in jax.tree.leaves_with_path(self.weights):
            if leaf.dtype.kind != "f":
                raise UsageError(
                    f"The weight {jax.tree_util.keystr(path)[1:]} is {leaf.dtype}. Every array in "
                    "a network is learned, so make it real floats; or else a tuple."
                )

    @property
    def heads(self) -> Any:
        """As `Learner.heads` made them."""
        return self.tree.heads

    def initial(self) -> PyTree:
        """The state of a cleared memory."""
        memory = self.tree.memory
        return None if memory is None else memory.initial()

    def step(self, state: PyTree, inputs: Inputs) -> tuple[PyTree, Float[Array, " features"]]:
        """One step in one environment. The features start with the memory's output."""
        encoder, memory, _ = self.tree
        if (shape := jnp.shape(encoded := encoder(inputs))) != (encoder.size,):
            raise UsageError(
                f"{type(encoder).__name__} gives features of shape {shape}, and its `size` is "
                f"{encoder.size}. Make it give a vector of that size."
            )
        if memory is None:
            return None, encoded
        result = memory(state, encoded)
        given, wanted = jax.tree.map(_type_of, (result, (state, jnp.zeros(self.memory_size))))
        if given != wanted:
            raise UsageError(
                f"{type(memory).__name__} has to return the next state and an output, as {wanted}. "
                f"It gives {given}."
            )
        return result[0], self._features(result[1], encoded)

    def unroll(
        self, state: PyTree, inputs: Inputs, is_first: Bool[Array, "time batch"]
    ) -> Float[Array, "time batch features"]:
        """What `step` gives along a batch of traces. With no `state`, they start out cleared."""
        encoder, memory, _ = self.tree
        encoded = jax.vmap(jax.vmap(encoder))(inputs)
        if memory is None:
            return encoded
        state, axis = (memory.initial(), None) if state is None else (state, 0)
        outputs = jax.vmap(memory.unroll, (axis, 1, 1), 1)(state, encoded, is_first)
        return self._features(outputs, encoded)

    def _features(self, output: Array, encoded: Array) -> Array:
        return jnp.concatenate([output, encoded], axis=-1) if self.bypass else output


def _type_of(array: Array) -> str:
    return f"{jnp.result_type(array)}{list(jnp.shape(array))}"
