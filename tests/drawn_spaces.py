"""Draws spaces of every kind, values for them, and a task of one step around them."""

import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

import subgoal

FLOATS = ["float16", "float32", "float64"]
WHOLE = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
VECTORS = [(), (1,), (3,), (2, 3)]
IMAGES = [(16, 17), (16, 16, 2), (3, 16, 16)]


class Leaf(NamedTuple):
    """A space, and the range that its values keep to in play."""

    space: gym.Space
    low: np.ndarray
    high: np.ndarray

    def sample(self, rng):
        if self.low.dtype.kind == "f":
            share = rng.random(self.low.shape)
            between = self.low.astype(float) * (1 - share) + self.high.astype(float) * share
            return self.typed(np.clip(between, self.low, self.high))
        return self.typed(rng.integers(self.low, self.high, dtype=self.low.dtype, endpoint=True))

    def typed(self, value):
        value = np.array(value, self.space.dtype)
        return int(value) if isinstance(self.space, spaces.Discrete) else value


@st.composite
def float_boxes(draw, shapes):
    """Along one axis, the entries may be in units that are far apart."""
    dtype, shape = np.dtype(draw(st.sampled_from(FLOATS))), draw(st.sampled_from(shapes))
    powers = {2: [-2, 0, 3], 4: [-20, -4, 0, 5, 30], 8: [-60, -4, 0, 5, 100]}[dtype.itemsize]
    units = np.array(draw(st.lists(st.sampled_from(powers), min_size=1, max_size=2)), float)
    if shape:
        axis = draw(st.integers(0, len(shape) - 1))
        units = np.resize(units, shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    unit = np.broadcast_to(10 ** (units if shape else units[0]), shape)
    offset = draw(st.sampled_from([-1, 0, 30, *[5000] * (dtype.itemsize > 2)]))
    low, high = np.array(offset * unit, dtype), np.array((offset + 2) * unit, dtype)
    largest = float(np.finfo(dtype).max)
    declared = [
        np.broadcast_to(draw(st.sampled_from([used, sign * math.inf, sign * largest])), shape)
        for used, sign in ((low, -1), (high, 1))
    ]
    return Leaf(spaces.Box(*(np.array(x, dtype) for x in declared), shape, dtype), low, high)


@st.composite
def whole_boxes(draw, shapes):
    dtype, shape = draw(st.sampled_from(WHOLE)), draw(st.sampled_from(shapes))
    limits = np.iinfo(dtype)
    width = min(draw(st.sampled_from([1, 4, 100, 255, 20_000])), limits.max - limits.min)
    first = draw(st.sampled_from([0, -2, 1000, 2**40, limits.min, limits.max]))
    first = max(limits.min, min(first, limits.max - width))
    low, high = np.full(shape, first, dtype), np.full(shape, first + width, dtype)
    loose = np.full(shape, limits.min, dtype), np.full(shape, limits.max, dtype)
    return Leaf(spaces.Box(*draw(st.sampled_from([(low, high), loose])), shape, dtype), low, high)


@st.composite
def categories(draw):
    start, count = draw(st.sampled_from([0, -3, 7, 2**40])), draw(st.integers(2, 40))
    counts = np.array(draw(st.sampled_from([[count], [2, count], [[2, 3], [count, 2]]])))
    starts, ones = np.full(counts.shape, start), np.ones(counts.shape, int)
    single = spaces.Discrete(count, start=start), np.array(start), np.array(start + count - 1)
    options = [
        single,
        (spaces.MultiDiscrete(counts, start=starts), starts, starts + counts - 1),
        (spaces.MultiBinary(counts.shape), 0 * ones, ones),
        (spaces.Box(0, 1, counts.shape, bool), 0 * ones, ones),
    ]
    return Leaf(*draw(st.sampled_from(options)))


def trees(shapes):
    """Leaves, in lists for `Tuple` spaces and in dicts for `Dict` spaces."""
    keys = st.sampled_from([("a", "b"), (0, 5), ((0, 1), (0, 2)), ("a/b", "é\r")])
    return st.recursive(
        float_boxes(shapes) | whole_boxes(shapes) | categories(),
        lambda inner: (
            st.lists(inner, min_size=1, max_size=2)
            | keys.flatmap(lambda own: st.dictionaries(st.sampled_from(own), inner, min_size=1))
        ),
        max_leaves=3,
    )


def build(tree, make, as_tuple=tuple, as_dict=dict, path=()):
    """The tree with `make(path, leaf)` in place of each leaf."""
    if isinstance(tree, Leaf):
        return make(path, tree)
    pairs = tree.items() if isinstance(tree, dict) else enumerate(tree)
    built = {key: build(inner, make, as_tuple, as_dict, (*path, key)) for key, inner in pairs}
    return as_dict(built) if isinstance(tree, dict) else as_tuple(built.values())


def leaves_of(tree):
    found = {}
    build(tree, found.setdefault)
    return found


def space_of(tree):
    return build(tree, lambda _, leaf: leaf.space, spaces.Tuple, spaces.Dict)


def sample(tree, rng):
    return build(tree, lambda _, leaf: leaf.sample(rng))


def with_value(tree, observation, path, value):
    return build(tree, lambda own, _: value if own == path else at(observation, own))


def at(nested, path):
    return at(nested[path[0]], path[1:]) if path else nested


class OneStep(gym.Env):
    """`change` alters each observation. An action outside the space is an error."""

    def __init__(self, observations, actions=None, change=lambda observation: observation):
        self.tree, self.change = observations, change
        self.observation_space = space_of(observations)
        self.action_space = spaces.Discrete(2) if actions is None else space_of(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.change(sample(self.tree, self.np_random)), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.reset()[0], self.np_random.random(), True, False, {}


def one_step_task(*arguments):
    return subgoal.Task(lambda: OneStep(*arguments))
