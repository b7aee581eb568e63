"""The heads of a level that pursues goals with arguments, or chooses them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.networks.argument_layer import ArgumentLayer, Scene
from subgoal.networks.argument_scores import Arguments, ArgumentScores
from subgoal.networks.arguments import shown
from subgoal.networks.q_head import QHead, QOutputs
from subgoal.networks.trees import with_row
from subgoal.tasks.spec import ArraySpec


class Pursuit(eqx.Module):
    """The head of one goal with an argument."""

    layer: ArgumentLayer
    head: QHead
    place: int = eqx.field(static=True)
    """Among the level's goals."""

    def __call__(self, scene: Scene, wanted: Float[Array, "count size"]) -> QOutputs:
        """Each of the arguments stands where a goal would."""
        outputs = self.head(jax.vmap(self.layer, (None, 0))(scene, wanted))
        return jax.tree.map(lambda leaf: leaf[:, 0], outputs)


class Offer(NamedTuple):
    """A choice that needs an argument. Its methods take one step, and one goal's outputs."""

    place: int
    """Among the level's choices."""
    number: int
    """Among the task's goals with arguments."""
    scores: ArgumentScores
    start: int
    """Of its own among the extra outputs."""
    places: tuple[tuple[int, ArraySpec, int], ...]
    """Its pointers into the observation: a part, by number and spec, and a start."""
    passes_on: bool
    """Whether the level's own argument is one more pointer."""

    def pointers(self, scene: Scene, wanted: Array) -> Arguments:
        space, size = self.scores.space, self.scores.space.size
        found = [shown(space, part, scene.frames[n][-1], start) for n, part, start in self.places]
        found += [wanted[:size]] * self.passes_on
        return jnp.stack(found) if found else jnp.zeros((0, size))

    def shortlist(self, extra: Array, pointers: Arguments, most: int) -> Arguments:
        return self.scores.shortlist(self._own(extra), pointers, most)

    def score(self, extra: Array, pointers: Arguments, arguments: Arguments) -> Array:
        return self.scores(self._own(extra), pointers, arguments[:, : self.scores.space.size])

    def _own(self, extra: Array) -> Array:
        return extra[self.start : self.start + self.scores.outputs]


class ArgumentHeads(eqx.Module):
    plain: QHead
    """It has outputs for every goal. Those of goals with arguments are not used."""
    pursuits: tuple[Pursuit, ...]
    offers: tuple[Offer, ...] = eqx.field(static=True)

    def __call__(self, scene: Scene, wanted: Float[Array, " size"]) -> QOutputs:
        """For each goal. All that take an argument get the one that is `wanted`."""
        outputs = self.plain(scene.features)
        for pursuit in self.pursuits:
            own = jax.tree.map(lambda leaf: leaf[0], pursuit(scene, wanted[None]))
            outputs = with_row(outputs, pursuit.place, own)
        return outputs

    def at_best(self, wanted: Array, outputs: QOutputs, scene: Scene) -> QOutputs:
        """With the best argument for each offer. `wanted` has a row for each goal."""

        def score(number: int, extra: Array, pointers: Arguments) -> Array:
            offer = self.offers[number]
            return offer.score(extra, pointers, offer.shortlist(extra, pointers, 1)).max()

        return self._scored(wanted, outputs, scene, score)

    def at(self, wanted: Array, outputs: QOutputs, scene: Scene, given: list[Array]) -> QOutputs:
        """With the arguments `given`, one for each offer."""

        def score(number: int, extra: Array, pointers: Arguments) -> Array:
            return self.offers[number].score(extra, pointers, given[number][None])[0]

        return self._scored(wanted, outputs, scene, score)

    def _scored(self, wanted: Array, outputs: QOutputs, scene: Scene, score: Callable) -> QOutputs:
        """Each offer's `score` is added to its choice's output."""
        own = outputs.own
        for number, offer in enumerate(self.offers):
            pointers = jax.vmap(offer.pointers, (None, 0))(scene, wanted)
            scores = jax.vmap(functools.partial(score, number))(outputs.extra, pointers)
            own += scores[:, None] * (np.arange(own.shape[-1]) == offer.place)
        return dataclasses.replace(outputs, own=own)
