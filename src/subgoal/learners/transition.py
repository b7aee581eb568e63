"""The one shape of every level's experience. It holds facts, and nothing that a schedule changes.

A level writes a transition each time it chooses, and one more when the episode ends. Each holds
what followed the choice before it. So a step is two neighbours, and each frame is kept once.
"""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.learners.spec import LevelSpec
from subgoal.learners.visits import Visit
from subgoal.networks.trees import zeros
from subgoal.tasks.arguments import Achieved


class Events(NamedTuple):
    passed: Float[Array, "... all_goals"]
    """How many times each of the task's goals came to hold, or to hold with another argument."""
    terminated: Bool[Array, "..."]


class Feedback(NamedTuple):
    """What happened between a choice and the next, for each of the level's goals.

    For the controller that is one move, and what is the same for every goal has an axis of 1.
    Above it, the moves of an option are summed, each discounted by the level's γ if it is
    semi-Markov, until that goal has ended.
    """

    gains: Float[Array, "... #goals rewards"]
    """The task's rewards above zero, in the order of `TaskSpec.rewards`."""
    costs: Float[Array, "... #goals rewards"]
    """Those below zero."""
    arrived: Float[Array, "... goals"]
    """1 where the goal came to be reached."""
    goal_rewards: Float[Array, "... goals"]
    """From each `Goal`'s own `reward`."""
    ended: Bool[Array, "... goals"]
    """The goal was reached or failed, or the episode terminated. Truncation ends nothing."""
    moves: Int[Array, "..."]
    events: Events | None = None
    """If the level `records_events`."""


class Arguments(NamedTuple):
    """Of the level's goal and of its choice. Each is zeros where that takes none."""

    wanted: Float[Array, "... size"]
    chosen: Float[Array, "... size"]


class Transition(NamedTuple):
    """One choice. With leading axes of time and batch, it is a trace."""

    frames: tuple[Array, ...]
    """Each array of the observation, untouched, with an axis of the latest frames before it."""
    context: Float[Array, "... context"]
    memory: PyTree
    """Its state before this choice, if the learner stores that."""
    first: Bool[Array, "..."]
    """The memory was cleared for this choice."""
    last: Bool[Array, "..."]
    """The episode is over: nothing was chosen, and the inputs only serve to bootstrap."""
    episode_step: Int[Array, "..."]
    feedback: Feedback
    """Of the previous choice."""
    reached: Bool[Array, "... all_goals"]
    """Which of the task's goals hold now."""
    failed: Bool[Array, "... all_goals"]
    met: Bool[Array, "... all_goals"]
    """Which have held at some point in the episode."""
    goal: Int[Array, "..."]
    """Which of the level's goals is pursued."""
    available: Bool[Array, "... #goals choices"] | None
    choice: Array
    log_probability: Float[Array, "..."]
    """Of the choice, exploration included."""
    valid: Bool[Array, "..."]
    """The network chose, and not a script. In a trace: and the step is one to learn from."""
    visit: Visit | None = None
    """If the level counts visits."""
    achieved: Achieved | None = None
    arguments: Arguments | None = None
    """Both only if the task has goals with arguments."""


def zero_feedback(spec: LevelSpec) -> Feedback:
    goals = len(spec.goals)
    apart = goals if spec.spans_moves else 1
    rewards, per_goal = zeros("float32", apart, len(spec.task.rewards)), zeros("float32", goals)
    events = Events(zeros("float32", len(spec.task.goal_names)), zeros("bool"))
    facts = rewards, rewards, per_goal, per_goal, zeros("bool", goals), zeros("int32")
    return Feedback(*facts, events if spec.records_events else None)


def zero_transition(spec: LevelSpec, memory: PyTree, frames: int) -> Transition:
    flag, count, flags = zeros("bool"), zeros("int32"), zeros("bool", len(spec.task.goal_names))
    masks = len(spec.goals) if spec.height else int(bool(spec.task.action_mask))
    kinds, size = len(spec.task.arguments), spec.task.argument_size
    achieved = Achieved(zeros("float32", kinds, size), zeros("bool", kinds))
    return Transition(
        achieved=achieved if size else None,
        arguments=Arguments(*[zeros("float32", size)] * 2) if size else None,
        frames=tuple(zeros(part.dtype, frames, *part.shape) for part in spec.inputs.parts),
        context=zeros("float32", spec.inputs.stored_context),
        memory=memory,
        feedback=zero_feedback(spec),
        available=zeros("bool", masks, spec.distribution.outputs) if masks else None,
        choice=spec.distribution.zero_choice,
        log_probability=zeros("float32"),
        visit=Visit(count, zeros("float32")) if spec.counts_visits else None,
        **dict.fromkeys(("first", "last", "valid"), flag),
        **dict.fromkeys(("episode_step", "goal"), count),
        **dict.fromkeys(("reached", "failed", "met"), flags),
    )
