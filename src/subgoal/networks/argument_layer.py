"""Where the argument that is being pursued enters a network: after the memory, beside the inputs.

So the memory never depends on it, and a stored step can be replayed toward any other argument.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.arguments import encode, encode_achieved, encoded_size, offsets
from subgoal.networks.cells import Marks, is_grid
from subgoal.networks.inputs import Inputs, InputSpec
from subgoal.networks.layers import Dense, keys_from
from subgoal.tasks.arguments import Achieved
from subgoal.tasks.spec import ArgumentSpec

_LARGEST_DIRECT = 512
"""Larger arrays, and images and text, reach the layer only through the encoder."""


class Scene(NamedTuple):
    """What a level has before it on one step."""

    features: Float[Array, "... features"]
    inputs: Inputs
    frames: tuple[Array, ...]
    achieved: Any
    """An `Achieved`, if the task has goals with arguments."""


class ArgumentLayer(eqx.Module):
    """The argument marks the cells of each grid that bear on it, and gates all other features."""

    marks: tuple[Marks | None, ...]
    of_scene: Dense
    gate: Dense
    of_argument: Dense
    space: ArgumentSpec = eqx.field(static=True)
    number: int = eqx.field(static=True)
    """Of its goal, among those with arguments."""
    direct: tuple[bool, ...] = eqx.field(static=True)

    def __init__(
        self,
        space: ArgumentSpec,
        number: int,
        inputs: InputSpec,
        features: int,
        width: int,
        *,
        key: PRNGKeyArray,
    ) -> None:
        keys, size, sizes = keys_from(key), encoded_size(space), map(math.prod, inputs.shapes)
        self.space, self.number = space, number
        self.marks = tuple(
            Marks(part, size, key=next(keys)) if is_grid(part) else None for part in inputs.parts
        )
        direct = [
            own * (part.kind in ("numbers", "categories") and own <= _LARGEST_DIRECT and not marks)
            for part, own, marks in zip(inputs.parts, sizes, self.marks, strict=True)
        ]
        self.direct = tuple(map(bool, direct))
        marked = sum(inputs.frames * marks.size for marks in self.marks if marks)
        self.of_scene = Dense(features + sum(direct) + size + 1, width, gain=1, key=next(keys))
        self.gate = Dense(size, width, gain=0.5, key=next(keys))
        self.of_argument = Dense(size + space.size + 1 + marked, width, key=next(keys))

    def __call__(self, scene: Scene, wanted: Float[Array, " size"]) -> Float[Array, " width"]:
        space, achieved = self.space, scene.achieved.of(self.number)
        arrays = list(zip(scene.inputs.observation, self.direct, self.marks, strict=True))
        seen = [x.ravel() for x, direct, _ in arrays if direct]
        shared = jnp.concatenate([scene.features, *seen, encode_achieved(space, achieved)])
        code = encode(space, wanted)
        marked = [marks(x, code).ravel() for x, _, marks in arrays if marks]
        own = jnp.concatenate([code, self._relation(wanted, achieved), *marked])
        mixed = self.of_scene(shared) * (1 + self.gate(code)) + self.of_argument(own)
        return jax.nn.relu(jax.nn.standardize(mixed))

    def _relation(self, wanted: Array, achieved: Achieved) -> Array:
        """How far each element is from what holds, and how far the whole is."""
        apart = offsets(self.space, wanted, achieved.arguments)
        if self.space.within:
            return jnp.asinh(jnp.append(apart, jnp.sqrt(jnp.sum(apart**2))))
        same = (apart == 0) & achieved.holds
        return jnp.append(same, same.all()).astype(float)
