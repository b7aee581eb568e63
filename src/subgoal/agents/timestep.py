"""What passes between an agent and a batch of environments. Imports no JAX, for workers' sake."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from subgoal.agents import options
from subgoal.tasks.arguments import Achieved
from subgoal.tasks.sensing import FLAGS, signal_layout
from subgoal.tasks.spec import TaskSpec

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


class Action(NamedTuple):
    choice: Any
    goal: Any
    """The controller's, by its number in the task. If that is scripted, its script is followed."""
    wait: Any
    """Leave the environment as it is."""
    stop: Any
    """The agent has ended the episode."""

    def as_lists(self, envs: int | None = None) -> Action:
        """For so many first environments of a batch, outside a program."""
        return Action._make(np.asarray(field)[:envs].tolist() for field in self)


class Readings(NamedTuple):
    """A `TimeStep` as a `Sensor` packs it. One vector crosses into JAX faster than many."""

    observation: tuple[Any, ...]
    signals: Any

    @property
    def moves(self) -> int:
        """How many environments of a batch have just moved, outside a program."""
        return int(self.signals[:, FLAGS.index("moved")].sum())


class BatchedEnv(Protocol):
    """Copies of a task. Every array has an axis of environments first.

    One whose episode is over, or has not begun, ignores its action and resets. So an episode's
    last observation is a step of its own, as with Gymnasium's vector environments.
    """

    def step(self, action: Action) -> tuple[Self, Readings]: ...


class TimeStep(NamedTuple):
    """The last of the goals is the task's own reward: never reached, always available."""

    observation: tuple[Array, ...]
    first: Bool[Array, ""]
    """The environment has just been reset."""
    moved: Bool[Array, ""]
    """False at a reset and after a wait."""
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    success: Bool[Array, ""]
    rewards: Float[Array, " rewards"]
    reached: Bool[Array, " goals"]
    failed: Bool[Array, " goals"]
    available: Bool[Array, " goals"]
    goal_rewards: Float[Array, " goals"]
    action_mask: Bool[Array, " actions"] | None
    achieved: Achieved | None = None
    """If goals have arguments. Only the agent can tell when one of those is reached."""


def unpack(spec: TaskSpec, readings: Readings) -> TimeStep:
    """With any leading axes."""
    layout, signals, truths = signal_layout(spec), readings.signals, readings.signals != 0
    failed = truths[..., layout["failed"]]
    rows = signals[..., layout["achieved"]]
    rows = rows.reshape(*rows.shape[:-1], len(spec.arguments), 1 + spec.argument_size)
    return TimeStep(
        readings.observation,
        **{flag: truths[..., layout[flag].start] for flag in FLAGS},
        rewards=signals[..., layout["rewards"]],
        reached=options.holds(truths[..., layout["reached"]], failed),
        failed=failed,
        available=truths[..., layout["available"]],
        goal_rewards=signals[..., layout["reward"]],
        action_mask=options.offered(truths[..., layout["mask"]]) if spec.action_mask else None,
        achieved=Achieved.from_rows(rows) if spec.arguments else None,
    )
