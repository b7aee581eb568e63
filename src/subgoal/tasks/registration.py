"""Makes the built-in tasks known to Gymnasium."""

from typing import Any

import gymnasium as gym

from subgoal.tasks.builtin.catalogue import TASKS
from subgoal.tasks.lookup import find_task


def register_with_gymnasium() -> None:
    for name, entry in TASKS.items():
        gym.register(entry.gymnasium_id, f"{__name__}:make_built_in", kwargs={"name": name})


def make_built_in(name: str, render_mode: str | None = None, **settings: Any) -> gym.Env:
    """Keywords of `gymnasium.make` are the task's settings."""
    return find_task(name, settings).make_env(render_mode).unwrapped


# Gymnasium reads this to offer the modes "human" and "rgb_array_list".
make_built_in.metadata = {"render_modes": ["rgb_array"]}  # type: ignore[attr-defined]
