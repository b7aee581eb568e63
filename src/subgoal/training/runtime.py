"""Chooses a driver."""

from collections.abc import Collection

import jax

from subgoal.agents.settings import Settings
from subgoal.agents.spec import AgentSpec
from subgoal.errors import UsageError
from subgoal.tasks.task import Task
from subgoal.training.compiled import CompiledDriver
from subgoal.training.driver import Driver
from subgoal.training.host import HostDriver


def make_driver(
    task: Task,
    agent: AgentSpec,
    settings: Settings,
    step_seconds: float,
    rewards: Collection[str] | None = None,
) -> Driver:
    """If the names of `rewards` are given, any other stops training."""
    if jax.config.values["jax_enable_x64"]:
        raise UsageError("subgoal computes in 32 bits. Turn JAX's jax_enable_x64 off.")
    if settings.training.driver == "compiled":
        return CompiledDriver(task, agent)
    return HostDriver(task, agent, settings, step_seconds, rewards)
