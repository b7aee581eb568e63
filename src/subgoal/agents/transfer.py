"""Carries one level's weights over to another agent, whose goals may differ.

Rows and columns that stand for a goal are matched by its name.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from subgoal.agents.spec import Level
from subgoal.networks.encoder import StandardEncoder
from subgoal.networks.layers import Dense, Head
from subgoal.networks.memory import GatedMemory
from subgoal.networks.network import Modules, Network


class Axes(NamedTuple):
    """What each entry stands for, along the axes of a level that depend on goals."""

    context: list[tuple[str, Hashable]]
    goals: list[str]
    choices: list[str]


def axes_of(level: Level, memory_below: Hashable = None) -> Axes:
    """`memory_below` tells apart memories whose outputs mean different things."""
    spec, names = level.spec, level.spec.task.goal_names
    choices = [names[choice] for choice in spec.choices]
    named = {"choice": choices, "reached": names[:-1], "available": names[:-1]}

    def entries(part: str, size: int) -> Sequence[Hashable]:
        whose = memory_below if part == "below" else None
        return named.get(part) or [(number, size, whose) for number in range(size)]

    context = [(part, entry) for part, size in level.context for entry in entries(part, size)]
    return Axes(context, [names[goal] for goal in spec.goals], choices)


def transfer(old: Network, was: Axes, new: Network, now: Axes) -> tuple[Network, list[str]]:
    """`new` with the modules of `old` that fit, and their names.

    A module is of no use without those that feed it, so the first misfit ends the transfer.
    """
    modules, kept = new.weights._asdict(), []
    for name, adapted in _adapted(old, was, now)._asdict().items():
        if _shapes(adapted) != _shapes(modules[name]):
            break
        leaves = [np.array(leaf) for leaf in jax.tree.leaves(adapted)]
        modules[name] = jax.tree.unflatten(jax.tree.structure(modules[name]), leaves)
        kept += [name] * (adapted is not None)
    return eqx.tree_at(lambda network: network.weights, new, Modules(**modules)), kept


_MISFIT: Any = {"misfit": np.zeros(0)}
"""Stands for a user's module that would have to change, since its layout is unknown."""


def _shapes(tree: PyTree) -> list[tuple[Any, ...]]:
    return [(path, leaf.shape) for path, leaf in jax.tree.leaves_with_path(tree)]


def _adapted(network: Network, was: Axes, now: Axes) -> Modules:
    encoder, memory, heads = network.weights

    def reading(module: Any, first_layer: Any) -> Any:
        return eqx.tree_at(first_layer, module, replace_fn=lambda old: _reading(old, was, now))

    def each_head(change: Any) -> Any:
        nodes, structure = jax.tree.flatten(heads, lambda node: isinstance(node, Head))
        known = all(isinstance(node, Head) for node in nodes)
        return jax.tree.unflatten(structure, map(change, nodes)) if known else _MISFIT

    if (was.goals, was.choices) != (now.goals, now.choices):
        heads = each_head(lambda head: _answering(head, was, now))
    if was.context == now.context:
        return Modules(encoder, memory, heads)
    if type(encoder) is not StandardEncoder:
        return Modules(_MISFIT, memory, heads)
    if encoder.dense.layers:
        return Modules(reading(encoder, lambda own: own.dense.layers[0]), memory, heads)
    # With no dense layer, the context goes on to the memory, and to the heads.
    if network.bypass or memory is None:
        heads = each_head(
            lambda head: reading(head, lambda own: (*own.hidden.layers, own.output)[0])
        )
    if memory is not None:
        gated = isinstance(memory, GatedMemory)
        memory = reading(memory, lambda own: own.projection) if gated else _MISFIT
    return Modules(encoder, memory, heads)


def _reading(layer: Dense, was: Axes, now: Axes) -> Dense:
    """For a layer whose input ends with the context. A new input starts with no effect."""
    others, context = np.split(np.asarray(layer.weight), [len(layer.weight) - len(was.context)])
    weight = np.concatenate([others, _by_name(context, 0, was.context, now.context, 0)])
    # A goal is usually available, so that input has served as a part of the bias.
    lost = set(was.context) - set(now.context)
    steady = np.array([entry in lost and entry[0] == "available" for entry in was.context], bool)
    return _with(layer, weight, layer.bias + context[steady].sum(axis=0))


def _answering(head: Head, was: Axes, now: Axes) -> Head:
    """Nothing is expected of a new goal. A new choice is as good as the average one."""
    if head.shape[0] < len(was.goals):
        return _MISFIT
    outputs = np.vstack([head.output.weight, head.output.bias]).reshape(-1, *head.shape)
    outputs = _by_name(outputs, 1, was.goals, now.goals, 0)
    if was.choices and outputs.ndim > 2:
        average = outputs[:, :, : len(was.choices)].mean(axis=2, keepdims=True)
        outputs = _by_name(outputs, 2, was.choices, now.choices, average)
    outputs = outputs.reshape(len(outputs), -1)
    return eqx.tree_at(lambda own: own.output, head, _with(head.output, outputs[:-1], outputs[-1]))


def _by_name(
    array: np.ndarray, axis: int, was: Sequence[Hashable], now: Sequence[Hashable], fill: Any
) -> np.ndarray:
    """Reordered along an `axis`. Entries past the named ones stay at the end."""
    size, places = array.shape[axis], {name: place for place, name in enumerate(was)}
    blank = np.full((*array.shape[:axis], 1, *array.shape[axis + 1 :]), fill, array.dtype)
    order = [*(places.get(name, size) for name in now), *range(len(was), size)]
    return np.concatenate([array, blank], axis).take(np.array(order, int), axis)


def _with(layer: Dense, weight: np.ndarray, bias: Any) -> Dense:
    return eqx.tree_at(lambda own: (own.weight, own.bias), layer, (weight, bias))
