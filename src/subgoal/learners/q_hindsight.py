"""Q(λ) for levels that pursue goals with arguments, or choose them.

It learns from what happened to be achieved, in two ways. A trace is replayed as if that had been
the level's goal. And an option is credited as if that had been the argument chosen for it.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Annotated, Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from subgoal.errors import UsageError
from subgoal.learners.batch import Batch
from subgoal.learners.discounts import kept_if_unnamed
from subgoal.learners.hindsight import draw, toward
from subgoal.learners.learner import Hints, Loss, TrainState
from subgoal.learners.q_lambda import HOPE, QLambda, fit
from subgoal.learners.repertoire import Repertoire
from subgoal.learners.spec import LevelSpec, Progress
from subgoal.networks.argument_heads import ArgumentHeads, Offer, Pursuit
from subgoal.networks.argument_layer import ArgumentLayer, Scene
from subgoal.networks.argument_scores import ArgumentScores
from subgoal.networks.arguments import matches
from subgoal.networks.distributions import Categorical
from subgoal.networks.layers import Width, keys_from
from subgoal.networks.network import Network
from subgoal.networks.q_head import OUTPUT_OF_ONE, QHead, QOutputs
from subgoal.settings.records import about

DRAWN = 3
"""In training, so many arguments from the repertoire join the shortlist."""


class QHindsight(QLambda):
    argument_layers: Annotated[
        tuple[Width, ...], about("dense layers of each goal with an argument", min_length=1)
    ] = (128, 128)
    relabels: Annotated[int, about("arguments that a trace is replayed toward", ge=1, le=64)] = 4
    shortlist: Annotated[int, about("discrete arguments weighed at a choice", ge=1, le=256)] = 8
    double: Annotated[bool, about("the averaged weights check each best action")] = False

    def check(self, spec: LevelSpec, section: str) -> None:
        if not spec.task.arguments:
            raise UsageError(f"No goal has an argument, so set {section}.learner=q-lambda.")
        super().check(spec, section)

    def heads(self, key: PRNGKeyArray, features: int, spec: LevelSpec) -> Any:
        keys, offers = keys_from(key), _offers(spec)
        choices = cast(Categorical, spec.distribution)
        extra, (width, *later) = sum(each.scores.outputs for each in offers), self.argument_layers
        pursuits = tuple(
            Pursuit(
                ArgumentLayer(space, number, spec.inputs, features, width, key=next(keys)),
                QHead(width, tuple(later), 1, choices, extra, key=next(keys)),
                place,
            )
            for place, number, space in spec.pursued_arguments
        )
        goals = len(spec.goals) + (not spec.height)
        plain = QHead(features, self.head_layers, goals, choices, extra, key=next(keys))
        return ArgumentHeads(plain, pursuits, offers)

    def logits(self, heads: Any, features: Array) -> Array:
        """Of the plain goals, and before any argument is weighed."""
        return heads.plain(features).values()

    def noise_widths(self, spec: LevelSpec) -> list[int]:
        """For each offer: to choose among its shortlist, and to draw more arguments for that."""
        return [each.scores.shortlist_size(self.shortlist) + 2 * DRAWN for each in _offers(spec)]

    def argument_preferences(self, values: Array, hints: Hints) -> Array:
        """Several may serve equally well, so even greedy play favours one within reach."""
        liking = self.preferences(values[None], jnp.int32(0), hints)
        if hints.training or hints.prospects is None:
            return liking
        return liking + self.nearness * jnp.log(HOPE + hints.prospects)

    def with_arguments(self, batch: Batch, gamma: float, progress: Progress, key: Array) -> Batch:
        """The `batch`, replayed toward arguments that are drawn anew."""
        repertoire = cast(Repertoire, progress.repertoire)
        goals = batch.spec.pursued_arguments
        pairs = zip(goals, jax.random.split(key, len(goals)), strict=True)
        wanted = [draw(batch.trace, goal, self.relabels, repertoire, own) for goal, own in pairs]
        return toward(batch, wanted, gamma, repertoire)

    def _loss(self, params: Network, state: TrainState, batch: Batch) -> Loss:
        trace, (outputs, scenes) = batch.trace, self._along(params, batch)
        if params.heads.offers:
            return self._loss_of_offers(params.heads, outputs, scenes, batch)
        taken, best = outputs.taken(trace.choice), outputs.best(trace.available)
        if self.double:
            # The largest of many noisy values is too high. Two networks' errors seldom agree.
            other, _ = self._along(state.learner_state, batch)
            best = jnp.minimum(
                other.best(trace.available), outputs.at_best_of(other, trace.available)
            )
        return fit(taken, self._targets(jnp.minimum(taken, best), best, batch), batch)

    def _loss_of_offers(
        self, heads: ArgumentHeads, outputs: QOutputs, scenes: Scene, batch: Batch
    ) -> Loss:
        trace: Any = batch.trace
        at = _each_step(heads.at, batch)
        taken = at(outputs, scenes, [trace.arguments.chosen] * len(heads.offers)).taken(
            trace.choice
        )
        best = _each_step(heads.at_best, batch)(outputs, scenes).best(trace.available)
        targets = self._targets(taken, best, batch)
        loss, metrics = fit(taken, targets, batch)

        # Under a named goal, the same option would have been spared this discount.
        unnamed = np.equal(batch.spec.choices, len(batch.spec.task.goals))
        targets /= jnp.where(unnamed, kept_if_unnamed(batch.spec.task), 1)[trace.choice[:-1], None]
        after = jnp.roll(trace.achieved.arguments, -1, axis=0)
        instead = at(outputs, scenes, [after[:, :, offer.number] for offer in heads.offers])
        for offer in heads.offers:
            credited = _credited(batch, offer)[..., None] & batch.loss_mask
            own = instead.taken(jnp.full_like(trace.choice, offer.place))
            share = credited.sum() / jnp.maximum(batch.loss_mask.sum(), 1)
            loss += share * fit(own, targets, dataclasses.replace(batch, loss_mask=credited))[0]
        return loss, metrics

    def _targets(self, taken: Array, best: Array, batch: Batch) -> Array:
        """Reaching an argument is worth 1 at most. A higher value is an error that would spread."""
        takes_one = batch.spec.task.takes_argument[np.array(batch.spec.goals)]
        bounded: Any = takes_one & ~jnp.any(batch.feedback.goal_rewards > 0, axis=(0, 1))
        bounded = jnp.pad(bounded, (0, best.shape[-1] - len(bounded)))
        excess = jnp.where(bounded, jnp.maximum(best - OUTPUT_OF_ONE, 0), 0)
        return super()._targets(taken - excess, best - excess, batch)

    def _along(self, params: Network, batch: Batch) -> tuple[QOutputs, Scene]:
        trace = batch.trace
        scenes = Scene(self.features(params, batch), batch.inputs, trace.frames, trace.achieved)
        return _each_step(functools.partial(self._outputs, params.heads), batch)(scenes), scenes

    def _outputs(self, heads: ArgumentHeads, wanted: Array, scene: Scene) -> QOutputs:
        """For the goals of a batch, in the order of `toward`. Novelty comes last."""
        outputs, places = heads.plain(scene.features), [each.place for each in heads.pursuits]
        rows = np.delete(np.arange(len(outputs.shared)), places)
        count = len(wanted) - self.relabels * len(places)
        starts = range(count, len(wanted), self.relabels)
        pairs = zip(heads.pursuits, starts, strict=True)
        own = [pursuit(scene, wanted[start : start + self.relabels]) for pursuit, start in pairs]
        return jax.tree.map(
            lambda x, *others: jnp.concatenate([x[rows[:count]], *others, x[rows[count:]]]),
            outputs,
            *own,
        )


def _offers(spec: LevelSpec) -> tuple[Offer, ...]:
    offers, start, parts = [], 0, spec.inputs.parts
    for place, number, space in spec.chosen_arguments:
        pointers = spec.task.pointers[number] if parts else ()
        shown = tuple((part, parts[part], first) for part, first in pointers)
        passes_on = any(own.space.size == space.size for own in spec.pursued_arguments)
        scores = ArgumentScores(space, len(shown) + passes_on)
        offers.append(Offer(place, number, scores, start, shown, passes_on))
        start += scores.outputs
    return tuple(offers)


def _each_step(function: Callable[..., QOutputs], batch: Batch) -> Callable[..., QOutputs]:
    """Over time and batch. The `function` first gets its trace's arguments, a row for each goal."""
    shape = batch.reward.shape[1], len(batch.spec.goals), batch.spec.task.argument_size
    wanted = jnp.zeros(shape) if batch.wanted is None else batch.wanted

    def trace(wanted: Array, steps: Any) -> QOutputs:
        return jax.vmap(functools.partial(function, wanted))(*steps)

    return lambda *steps: jax.vmap(trace, (0, 1), 1)(wanted, steps)


def _credited(batch: Batch, offer: Offer) -> Array:
    """The options that ended with an argument other than the one chosen, if any was."""
    trace: Any = batch.trace
    space, (arguments, holds) = offer.scores.space, trace.achieved.of(offer.number)
    as_asked = matches(space, arguments[1:], trace.arguments.chosen[:-1])
    as_asked &= trace.choice[:-1] == offer.place
    # Only a position can be asked for while it holds.
    as_before = matches(space, arguments[1:], arguments[:-1]) & holds[:-1] & (not space.within)
    return holds[1:] & ~as_asked & ~as_before
