"""Replays a trace toward arguments that were not asked for (HER; Andrychowicz and others, 2017).

Each argument becomes one more goal of the batch, so rewards and targets treat it like any other.
The plain goals come first, and then each goal with an argument, once for each of those.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from subgoal.learners.batch import Batch
from subgoal.learners.repertoire import Repertoire, slot_of
from subgoal.learners.spec import WithArgument
from subgoal.networks.arguments import matches

_UNCHANGED = 0.02
"""How likely a step is to be drawn if what holds is as before, beside one on which it changed."""


class Wanted(NamedTuple):
    """For one goal, the arguments that each trace is replayed toward."""

    arguments: Float[Array, "batch count size"]
    held_at: Int[Array, "batch count"]
    """The step that each was taken from in hindsight, or else 0."""


class _Columns(NamedTuple):
    """Each has axes of time, batch and goals."""

    arrived: Array
    ended: Array
    pursued: Array
    led_there: Array
    loss_mask: Array


def draw(
    trace: Any, goal: WithArgument, count: int, repertoire: Repertoire, key: PRNGKeyArray
) -> Wanted:
    """In turn: one that was asked for, one that came to hold, one from anywhere, and then more
    that came to hold. If a trace has none of a kind, one from anywhere stands in."""
    steps, traces = trace.goal.shape
    achieved, (for_steps, for_others) = trace.achieved.of(goal.number), jax.random.split(key)
    slots = jnp.where(achieved.holds, slot_of(goal.space, achieved.arguments), -1)
    changed = jnp.diff(slots, axis=0, prepend=slots[:1]) != 0
    # A later step has more before it to learn from.
    came = achieved.holds * (changed + _UNCHANGED) * np.arange(steps)[:, None]
    asked = (trace.goal == goal.place) & trace.valid
    in_hindsight, anywhere = (came, achieved.arguments), (0 * came, achieved.arguments)
    kinds = [(asked, trace.arguments.wanted), in_hindsight, anywhere, *[in_hindsight] * count]
    weights, arguments = (jnp.stack(each, axis=2) for each in zip(*kinds[:count], strict=True))
    drawn = jax.random.categorical(for_steps, jnp.log(weights + 1e-30), axis=0)
    own = jnp.take_along_axis(arguments, drawn[None, :, :, None], axis=0)[0]
    others = repertoire.draw(goal.number, jax.random.uniform(for_others, (traces, count)))
    found = weights.any(axis=0)
    return Wanted(jnp.where(found[..., None], own, others), drawn * found * (np.arange(count) > 0))


def toward(batch: Batch, wanted: Sequence[Wanted], gamma: float, repertoire: Repertoire) -> Batch:
    """From `relabel`'s batch, with what is `wanted` for each goal that has an argument."""
    spec, trace, facts = batch.spec, batch.trace, batch.trace.feedback
    pairs = list(zip(spec.pursued_arguments, wanted, strict=True))
    plain = np.delete(np.arange(len(spec.goals)), [goal.place for goal, _ in pairs])
    rows = np.concatenate([plain, *([goal.place] * own.held_at.shape[1] for goal, own in pairs)])

    def per_goal(leaf: Array) -> Array:
        return leaf if leaf.shape[2] == 1 else leaf[:, :, rows]

    usual = _Columns(
        facts.arrived,
        facts.ended,
        trace.goal[..., None] == np.arange(len(spec.goals)),
        jnp.zeros_like(facts.ended),
        batch.loss_mask,
    )
    columns = jax.tree.map(
        lambda first, *others: jnp.concatenate([first[..., plain], *others], axis=2),
        usual,
        *(_columns(batch, goal, own, gamma, repertoire) for goal, own in pairs),
    )
    paid: Any = {
        name: per_goal(getattr(facts, name)) for name in ("gains", "costs", "goal_rewards")
    }
    trace = trace._replace(
        feedback=facts._replace(arrived=columns.arrived, ended=columns.ended, **paid),
        available=None if trace.available is None else per_goal(trace.available),
        goal=jnp.where(columns.pursued.any(axis=-1), columns.pursued.argmax(axis=-1), -1),
    )
    discount = jnp.where(columns.ended[1:], 0, gamma ** jnp.maximum(facts.moves[1:, :, None], 1))
    spec = dataclasses.replace(spec, goals=tuple(spec.goals[row] for row in rows))
    arguments = jnp.pad(
        jnp.concatenate([own.arguments for own in wanted], axis=1),
        ((0, 0), (len(plain), 0), (0, 0)),
    )
    return Batch(
        trace,
        jnp.zeros_like(discount),
        discount,
        columns.loss_mask,
        spec,
        arguments,
        columns.led_there,
    )


def _columns(
    batch: Batch, goal: WithArgument, wanted: Wanted, gamma: float, repertoire: Repertoire
) -> _Columns:
    trace: Any = batch.trace
    space, achieved = goal.space, trace.achieved.of(goal.number)
    failed = trace.failed[..., batch.spec.goals[goal.place], None]
    terminated, moves = trace.feedback.events.terminated[..., None], trace.feedback.moves[..., None]
    holds = (
        matches(space, achieved.arguments[:, :, None], wanted.arguments)
        & achieved.holds[..., None]
        & ~failed
    )
    if space.within and not batch.spec.height:
        # The controller is paid for every move that ends at a position, so that it comes to rest.
        arrived, done = holds * jnp.where(terminated, 1, 1 - gamma**moves), jnp.zeros_like(holds)
    else:
        arrived, done = holds * gamma ** jnp.maximum(moves - 1, 0), holds
    is_open = jnp.broadcast_to(~failed, holds.shape)
    if not space.within:
        is_open &= ~holds & repertoire.knows(goal.number, space, wanted.arguments)
    pursued = (
        matches(space, trace.arguments.wanted[:, :, None], wanted.arguments)
        & (trace.goal == goal.place)[..., None]
    )
    loss_mask = batch.loss_mask[..., goal.place, None] & is_open[:-1]
    led_there = (np.arange(len(holds))[:, None, None] < wanted.held_at) & bool(space.within)
    return _Columns(arrived, done | failed | terminated, pursued, jnp.asarray(led_there), loss_mask)
