"""From a level's inputs to one vector of features."""

import math
from abc import abstractmethod
from typing import Annotated

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.networks.cells import CellLayer, Marks, is_grid
from subgoal.networks.inputs import Inputs, InputSpec
from subgoal.networks.layers import MLP, Convolution, Width, keys_from
from subgoal.networks.text import GIST, TextLayer
from subgoal.settings.records import about

_MOST_IMAGE_WEIGHT = 256
"""An image's features weigh no more than so many would. Adam moves every weight about equally, so
with thousands of them a few updates would saturate the next layer."""


class Encoder(eqx.Module):
    """The first part of a level's network. Name a subclass as the setting `encoder`.

    It is built as `MyEncoder(inputs, key=key)`, from an `InputSpec`. Any further parameters of its
    `__init__` are settings of the level.

    Attributes:
        size: How many features it gives.
    """

    size: eqx.AbstractVar[int]

    @abstractmethod
    def __call__(self, inputs: Inputs) -> Float[Array, " size"]:
        """The features of one step in one environment."""


class StandardEncoder(Encoder):
    """Convolutions for each image and a layer for each grid and text, then dense layers over
    everything. Text also marks the cells of a grid that it speaks of."""

    convolutions: tuple[tuple[Convolution, ...], ...]
    cells: tuple[CellLayer | None, ...]
    texts: tuple[TextLayer | None, ...]
    marks: tuple[Marks | None, ...]
    dense: MLP
    size: int = eqx.field(static=True)

    def __init__(
        self,
        inputs: InputSpec,
        convolutions: Annotated[
            tuple[tuple[Width, Width, Width], ...], about("[channels, kernel, stride] for images")
        ] = ((16, 4, 4), (32, 3, 2), (32, 3, 2)),
        layers: Annotated[tuple[Width, ...], about("dense layers before the memory")] = (64,),
        normalise: Annotated[bool, about("layer normalisation in those (layer_norm)")] = True,
        cell_features: Annotated[
            int, about("in a grid of codes; 0 reads it flat", ge=0, le=256)
        ] = 0,
        *,
        key: PRNGKeyArray,
    ) -> None:
        keys, stacks, features = keys_from(key), [], inputs.context
        self.cells = tuple(
            CellLayer(part, cell_features, key=next(keys))
            if cell_features and is_grid(part)
            else None
            for part in inputs.parts
        )
        self.texts = tuple(
            TextLayer(part, key=next(keys)) if part.kind == "words" else None
            for part in inputs.parts
        )
        gists = GIST * sum(map(bool, self.texts))
        self.marks = tuple(
            Marks(cells.part, gists, key=next(keys)) if cells and gists else None
            for cells in self.cells
        )
        features += inputs.frames * sum(marks.size for marks in self.marks if marks)
        for part, cells, (frames, *shape) in zip(
            inputs.parts, self.cells, inputs.shapes, strict=True
        ):
            stack = []
            if cells:
                shape = [shape[0] * shape[1] + 1, cell_features]
            if part.kind == "words":
                shape = [GIST]
            for channels, kernel, stride in convolutions if part.kind == "image" else ():
                if kernel <= min(shape[:2]):
                    layer = Convolution(frames * shape[2], channels, kernel, stride, key=next(keys))
                    frames, shape = 1, [*map(layer.output_side, shape[:2]), channels]
                    stack.append(layer)
            stacks.append(tuple(stack))
            features += frames * math.prod(shape)
        # Convolutions that already end in the wanted features stand in for the dense layer.
        widths = () if any(stacks) and layers == (features,) else layers
        self.dense = MLP(features, widths, normalise, key=next(keys))
        self.convolutions, self.size = tuple(stacks), self.dense.size

    def __call__(self, inputs: Inputs) -> Float[Array, " size"]:
        texts = zip(self.texts, inputs.observation, strict=True)
        arrays = [text(x) if text else x for text, x in texts]
        gists = [x[-1] for text, x in zip(self.texts, arrays, strict=True) if text]
        marked = zip(self.marks, arrays, strict=True)
        features = [marks(x, jnp.concatenate(gists) / GIST**0.25) for marks, x in marked if marks]
        for stack, cells, x in zip(self.convolutions, self.cells, arrays, strict=True):
            x = cells(x) if cells else x
            for number, convolution in enumerate(stack):
                x = convolution(x) if number else convolution(*jnp.unstack(x))
            features.append(x * min(1, _MOST_IMAGE_WEIGHT / x.size) if stack else x)
        return self.dense(Inputs(tuple(features), inputs.context).flat())
