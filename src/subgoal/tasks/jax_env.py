"""Environments written in JAX, which train inside one compiled program."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray, PyTree

from subgoal.tasks.gymnasium_wrapper import GymnasiumWrapper


class Outcome(NamedTuple):
    """What a move leads to."""

    state: PyTree
    reward: ArrayLike
    terminated: ArrayLike


class JaxEnv(ABC):
    """One environment as pure functions of a state, which is any tree of arrays.

    The tests and scripts of its goals are traced, so they use `&`, `|` and `~`, not `and` or `if`.
    Its attributes are compiled in, so a change to one counts from the next run or `make_env`.
    """

    observation_space: gym.Space
    action_space: gym.Space
    max_steps: int
    """Episodes are truncated after this many moves."""

    @abstractmethod
    def reset(self, key: PRNGKeyArray) -> PyTree:
        """A first state, drawn with `key`."""

    @abstractmethod
    def step(self, state: PyTree, action: Array, key: PRNGKeyArray) -> Outcome:
        """What `action` leads to from `state`, with any chance drawn from `key`."""

    @abstractmethod
    def observe(self, state: PyTree) -> Any:
        """What the agent sees of `state`."""

    def facts(self, state: PyTree) -> dict[str, Any]:
        """The `info` of this state. Named rewards go in a dict under `rewards`."""
        return {}

    def render(self, state: PyTree) -> np.ndarray | None:
        """An RGB picture of a state, which is given as NumPy arrays."""
        return None

    def to_gymnasium(self, render_mode: str | None = None) -> gym.Env:
        """The same environment behind Gymnasium's interface, with that `render_mode`."""
        return GymnasiumWrapper(self, render_mode)


class FiniteEnv(JaxEnv):
    """An environment that lists what can happen, so that it can be both sampled and solved."""

    @abstractmethod
    def starts(self) -> Sequence[tuple[float, PyTree]]:
        """The first states, each with its probability."""

    @abstractmethod
    def outcomes(self, state: PyTree, action: Array) -> Sequence[tuple[ArrayLike, Outcome]]:
        """What `action` can lead to from `state`, with probabilities, in a list of fixed length."""

    def reset(self, key: PRNGKeyArray) -> PyTree:
        return _draw(self.starts(), key)

    def step(self, state: PyTree, action: Array, key: PRNGKeyArray) -> Outcome:
        return _draw(self.outcomes(state, action), key)


def _draw(weighted: Sequence[tuple[ArrayLike, PyTree]], key: PRNGKeyArray) -> PyTree:
    probabilities, trees = zip(*weighted, strict=True)
    if len(trees) == 1:
        return jax.tree.map(jnp.asarray, trees[0])
    drawn = jnp.sum(jax.random.uniform(key) >= jnp.cumsum(jnp.array(probabilities[:-1])))
    return jax.tree.map(lambda *leaves: jnp.array(leaves)[drawn], *trees)
