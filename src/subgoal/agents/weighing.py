"""Picks the argument that each goal would come with, before a level chooses among the goals.

A shortlist is weighed by the level's own values, by what has been tried, and by what the level
below says is within reach. It has a fixed length, so a larger space costs hardly more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents import options
from subgoal.agents.asking import Asked, holds
from subgoal.agents.spec import Level
from subgoal.agents.view import View
from subgoal.learners.learner import Hints
from subgoal.learners.q_hindsight import DRAWN, QHindsight
from subgoal.learners.spec import Progress, WithArgument
from subgoal.networks.argument_heads import Offer
from subgoal.networks.argument_scores import Arguments
from subgoal.networks.distributions import Categorical, mask_logits
from subgoal.networks.q_head import QOutputs, values_of
from subgoal.networks.trees import with_row

_WITHIN_REACH = 0.5
"""Above this value all are alike, or the level would ask for stops on the way."""

Prospects = Callable[[int, Arguments], Float[Array, " count"]]
"""From a goal's place and arguments for it, to how near each is, from 0 to 1."""


def prospects_for(view: Any, available: Array | None) -> Prospects:
    """From the `view` of the level that would pursue them."""

    def prospects(place: int, arguments: Arguments) -> Array:
        pursuit = next(each for each in view.heads.pursuits if each.place == place)
        outputs = view.heads.at_best(arguments, pursuit(view.scene, arguments), view.scene)
        mask = None if available is None else available[place % len(available)]
        return jnp.clip(values_of(outputs.best(mask)) / _WITHIN_REACH, 0, 1)

    return prospects


class _Listed(NamedTuple):
    """With an axis of the arguments on a shortlist, or just one of them."""

    argument: Float[Array, "... size"]
    value: Float[Array, "..."]
    tries: Float[Array, "..."]
    prospect: Float[Array, "..."]
    allowed: Bool[Array, "..."]


@dataclass(frozen=True)
class Weighing:
    """One level's, on one step."""

    level: Level
    view: View
    slot: Int[Array, ""]
    wanted: Float[Array, " size"]
    """With `slot`, the goal that it pursues."""
    asked: Asked | None
    prospects: Prospects
    progress: Progress | None

    def __call__(self, hints: Hints, noise: Array | None) -> tuple[Array, Hints, Arguments]:
        """The values of its choices and their `hints`, each with its argument; and those."""
        every = self.view.heads(self.view.scene, self.wanted)
        outputs = jax.tree.map(lambda leaf: leaf[self.slot], every)
        values, used = outputs.values(), self.level.spec.distribution.width
        chosen = _Listed(
            jnp.zeros((len(values), len(self.wanted))),
            values,
            hints.tries,
            jnp.ones_like(values) if hints.prospects is None else hints.prospects,
            jnp.ones(len(values), bool),
        )
        widths = self._learner.noise_widths(self.level.spec)
        for offer, width in zip(self.view.heads.offers, widths, strict=True):
            own = None
            if self.progress and noise is not None:
                own, used = noise[used : used + width], used + width
            picked = self._pick(self._list(offer, outputs, own), hints, own)
            chosen = with_row(chosen, offer.place, picked)
        available = options.offered(chosen.allowed, menu=hints.available)
        hints = hints._replace(available=available, tries=chosen.tries, prospects=chosen.prospect)
        return jnp.broadcast_to(chosen.value, every.own.shape), hints, chosen.argument

    @property
    def _learner(self) -> QHindsight:
        return cast(QHindsight, self.level.learner)

    def _list(self, offer: Offer, outputs: QOutputs, noise: Array | None) -> _Listed:
        scene, space = self.view.scene, offer.scores.space
        pointers = offer.pointers(scene, self.wanted)
        repertoire = self.progress and self.progress.repertoire
        arguments = offer.shortlist(outputs.extra, pointers, self._learner.shortlist)
        arguments = jnp.pad(arguments, ((0, 0), (0, len(self.wanted) - space.size)))
        if repertoire and noise is not None:
            arguments = jnp.concatenate([arguments, repertoire.draw(offer.number, noise[-DRAWN:])])
        scores = offer.score(outputs.extra, pointers, arguments)
        values = values_of(outputs.shared + outputs.own[offer.place] + scores)
        ones = jnp.ones_like(values)
        listed = _Listed(arguments, values, 0 * ones, ones, ones > 0)
        if space.within:
            # A position may be asked for again and again, so its value alone decides.
            return listed
        goal = WithArgument(offer.place, offer.number, space)
        allowed = ~holds(goal, scene.achieved, arguments)
        if repertoire:
            allowed &= repertoire.knows(offer.number, space, arguments)
        # In play, counts would be a memory for a level that is to have none.
        if self.asked and (self.progress or self.level.settings.remembers):
            listed = listed._replace(tries=self.asked.tries(goal, arguments))
        return listed._replace(prospect=self.prospects(offer.place, arguments), allowed=allowed)

    def _pick(self, listed: _Listed, hints: Hints, noise: Array | None) -> _Listed:
        allowed, choices = options.offered(listed.allowed), Categorical(len(listed.value))
        hints = hints._replace(available=allowed, tries=listed.tries, prospects=listed.prospect)
        logits = mask_logits(self._learner.argument_preferences(listed.value, hints), allowed)
        pick = choices.mode(logits) if noise is None else choices.sample(logits, noise[:-DRAWN])
        picked = jax.tree.map(lambda each: each[pick], listed)
        # Beside the other goals, this one is worth what its best argument is.
        return picked._replace(value=mask_logits(listed.value, allowed).max())
