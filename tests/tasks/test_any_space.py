"""What holds for every space, tried on drawn ones."""

import math
import tempfile

import numpy as np
import pytest
from drawn_spaces import (
    IMAGES,
    VECTORS,
    at,
    leaves_of,
    one_step_task,
    sample,
    space_of,
    trees,
    with_value,
)
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import assume, given, settings, strategies as st
from probes import features, train

import subgoal
from subgoal.tasks.actions import read_actions, to_env_action
from subgoal.tasks.inference import infer_spec

observations, actions = trees(VECTORS + IMAGES), trees(VECTORS)
generators = st.integers(0, 999).map(np.random.default_rng)
SMALL = {"training.envs": 2, "training.period": 4, "controller.layers": [4]}
SMALL |= {"controller.trace_length": 4, "controller.batch": 8, "run.workers": 0}


def one_element(tree, rng):
    """The path of a leaf, the leaf, and an index into it."""
    path, leaf = list(leaves_of(tree).items())[rng.integers(len(leaves_of(tree)))]
    return path, leaf, tuple(map(rng.integers, leaf.low.shape))


def with_element(tree, observation, path, index, element, dtype=None):
    value = np.array(at(observation, path), dtype)
    value[index] = element
    return with_value(tree, observation, path, value)


@settings(max_examples=80)
@given(observations, generators)
def test_observations_that_differ_slightly_in_one_element_reach_the_network_differently(tree, rng):
    parts, one = infer_spec(one_step_task(tree)).spec.parts, sample(tree, rng)
    path, leaf, index = one_element(tree, rng)
    value, low, high = (np.asarray(x)[index].item() for x in (at(one, path), leaf.low, leaf.high))
    step = 1
    assume(isinstance(value, float) or abs(value) < 2**50)
    if isinstance(value, float):
        step = max(16 * float(np.finfo("f4").eps), 2 * float(np.finfo(leaf.low.dtype).eps))
        step *= max(abs(low), abs(high))
    other = with_element(tree, one, path, index, value + step * (-1 if value + step > high else 1))
    assert not data_equivalence(at(one, path), at(other, path), exact=True)
    first, second = features(parts, one), features(parts, other)
    assert not np.array_equal(first, second)
    assert np.abs(first).max() < 100


@settings(max_examples=100)
@given(observations, generators, st.sampled_from([0.5, -1000, 300, 1e30, math.nan]), st.booleans())
def test_a_value_that_breaks_its_space_is_kept_apart_or_refused_by_name(tree, rng, error, early):
    path, _, index = one_element(tree, rng)

    def broken(observation):
        value = float(np.asarray(at(observation, path))[index])
        # It differs by more than float32's precision.
        wrong = value + math.copysign(max(abs(error), abs(value) / 1000), error) + 0 * error
        return with_element(tree, observation, path, index, wrong, float)

    def sometimes(observation):
        return broken(observation) if early and rng.random() < 0.1 else observation

    one, name = sample(tree, rng), "observation" + "".join(f"[{key!r}]" for key in path)
    try:
        parts = infer_spec(one_step_task(tree, None, sometimes)).spec.parts
        wrong = features(parts, broken(one))
    except subgoal.TaskError as refusal:
        assert f"The {name} " in str(refusal)
    else:
        assert np.isfinite(wrong).all()
        assert not np.array_equal(wrong, features(parts, one))


def within_limits(tree):
    """Those that the manual states for actions."""
    return all(
        np.abs(leaf.high.astype(float)).max() < (1e38 if leaf.low.dtype.kind == "f" else 2**52)
        for leaf in leaves_of(tree).values()
    )


def choice_for(spec, wanted, space):
    """By bisection, since each element of an action grows with its own element of the choice."""

    def flat(action):
        return np.array([x for part in arrays(space, action) for x in part.ravel().tolist()], "O")

    wanted, shape = flat(wanted), () if spec.kind == "discrete" else -1
    low, high = np.array(list(choice_ranges(spec)), float).T
    for _ in range(80):
        middle = (low + high) / 2
        short = flat(to_env_action(spec, middle.reshape(shape))) < wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high.reshape(shape)


def arrays(space, action):
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [np.asarray(action)]
    keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
    return [array for key in keys for array in arrays(space[key], action[key])]


def choice_ranges(spec):
    for part in spec.parts:
        yield from choice_ranges(part)
    for count in spec.scale:
        yield (-300, 300) if spec.kind == "continuous" else (0, count - 1)


@settings(max_examples=150)
@given(actions, generators)
def test_every_allowed_action_can_be_played(tree, rng):
    space, wanted = space_of(tree), sample(tree, rng)
    assume(within_limits(tree))
    spec = read_actions(space)
    played = to_env_action(spec, choice_for(spec, wanted, space))
    assert space.contains(played)
    for path, leaf in leaves_of(tree).items():
        gap = np.abs(np.array(at(played, path), "O") - np.array(at(wanted, path), "O"))
        # Whole numbers in a range are hit exactly, and the rest as nearly as 32 bits allow.
        bounded = isinstance(leaf.space, spaces.Box) and np.array_equal(
            [leaf.low, leaf.high], [leaf.space.low, leaf.space.high]
        )
        exact = leaf.low.dtype.kind != "f" and (bounded or not isinstance(leaf.space, spaces.Box))
        size = np.maximum(np.abs(leaf.high.astype(float)), not bounded)
        assert np.all(gap <= (0 if exact else 1e-6 * size))


@settings(max_examples=12)
@given(observations, actions, generators)
@pytest.mark.slow
def test_what_check_passes_trains_and_loads_and_plays_the_same(seen, done, rng):
    assume(within_limits(done))
    task = one_step_task(seen, done)
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as out:
        patch.setattr("subgoal.runs.check._STEPS", 50)
        findings = subgoal.check(task, "ppo", settings=SMALL).findings
        assert [finding for finding in findings if finding.kind == "raises"] == []
        trained, observation = train(task, "ppo", SMALL, steps=32, out=out), sample(seen, rng)
        action = subgoal.load(out, task).policy().act(observation)
        assert data_equivalence(action, trained.policy().act(observation), exact=True)
        assert space_of(done).contains(action)
        assert train(task, "ppo", SMALL, steps=64, out=out).summary.seeds[0].steps >= 64
