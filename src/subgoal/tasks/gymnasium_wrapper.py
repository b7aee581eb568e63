"""A `JaxEnv` behind Gymnasium's interface."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import jax
import numpy as np

from subgoal.compiling import KEY_TYPE, jit
from subgoal.tasks.fingerprint import edition
from subgoal.tasks.task import Task

if TYPE_CHECKING:
    from subgoal.tasks.jax_env import JaxEnv


class GymnasiumWrapper(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, rules: JaxEnv, render_mode: str | None = None) -> None:
        self.rules, self.render_mode = rules, render_mode
        self.observation_space, self.action_space = rules.observation_space, rules.action_space
        self.max_steps = rules.max_steps
        self._reset, self._step = _compile(rules, edition(Task(rules)))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.moves = 0
        self.state, seen = self._reset(self._draw_seed())
        return jax.tree.map(_to_numpy, seen)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        action = _as_arrays(self.action_space, action)
        (self.state, reward, terminated), seen = self._step(self.state, action, self._draw_seed())
        self.moves += 1
        (observation, info), reward = jax.tree.map(_to_numpy, (seen, reward))
        return observation, reward, bool(terminated), self.moves >= self.max_steps, info

    def render(self) -> Any:
        return self.rules.render(jax.device_get(self.state))

    def _draw_seed(self) -> np.uint32:
        return self.np_random.integers(2**32, dtype=np.uint32)


def _as_arrays(space: gym.Space, action: Any) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {key: _as_arrays(inner, action[key]) for key, inner in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(_as_arrays, space, action, strict=True))
    return np.asarray(action, space.dtype)


def _to_numpy(leaf: jax.Array) -> Any:
    return np.array(leaf) if leaf.ndim else leaf.item()


@functools.lru_cache(maxsize=16)
def _compile(rules: JaxEnv, edition: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Copies of one environment share their compiled functions, until it is edited."""

    def reset(seed: jax.Array) -> Any:
        state = rules.reset(jax.random.key(seed, impl=KEY_TYPE))
        return state, (rules.observe(state), rules.facts(state))

    def step(state: Any, action: jax.Array, seed: jax.Array) -> Any:
        outcome = rules.step(state, action, jax.random.key(seed, impl=KEY_TYPE))
        return outcome, (rules.observe(outcome.state), rules.facts(outcome.state))

    return jit(reset), jit(step)
