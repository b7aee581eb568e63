"""What `act` is told about one step."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from subgoal.tasks.sensing import signal_layout
from subgoal.tasks.spec import TaskSpec


class Sensed(NamedTuple):
    """A step as a `Sensor` reads it."""

    parts: tuple[Array, ...]
    signals: Float[Array, " signals"]


class Percept(NamedTuple):
    """The last of the goals is the task's own reward: never reached, always available."""

    parts: tuple[Array, ...]
    rewards: Float[Array, " rewards"]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    success: Bool[Array, ""]
    reached: Bool[Array, " goals"]
    failed: Bool[Array, " goals"]
    available: Bool[Array, " goals"]
    shaping: Float[Array, " goals"]
    allowed: Bool[Array, " actions"] | None


def perceive(spec: TaskSpec, sensed: Sensed) -> Percept:
    group = {name: sensed.signals[where] for name, where in signal_layout(spec).items()}
    failed = jnp.append(group["failed"] != 0, False)
    allowed = group["mask"] != 0
    return Percept(
        parts=sensed.parts,
        rewards=group["rewards"],
        terminated=group["terminated"][0] != 0,
        truncated=group["truncated"][0] != 0,
        success=group["success"][0] != 0,
        reached=jnp.append(group["reached"] != 0, False) & ~failed,
        failed=failed,
        available=jnp.append(group["available"] != 0, True),
        shaping=jnp.append(group["reward"], 0),
        allowed=allowed | ~allowed.any() if spec.action_mask else None,
    )
