"""What a user declares: an environment and its goals."""

# So that `inspect.signature(Task)` works, though JaxEnv is imported only for type checkers.
from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from subgoal.errors import FAILURES, SubgoalError, TaskError, UsageError, describe
from subgoal.tasks.argument_spaces import read_argument_space
from subgoal.tasks.facts import WithFacts
from subgoal.tasks.foreign import advice_for
from subgoal.tasks.nesting import heights
from subgoal.tasks.spec import OWN_GOAL, ArgumentSpec

if TYPE_CHECKING:
    from subgoal.tasks.jax_env import JaxEnv

Info = Mapping[str, Any]
Function = Callable[[Any, Info], Any]
Test = str | Function
"""A key of `info`, or a function of `(observation, info)`."""

MAX_GOALS = 256
_MAX_WITH_ARGUMENTS = 16


@dataclass(frozen=True)
class Goal:
    """Something for the meta-controller to ask for.

    Args:
        name: How the goal appears in tables, pictures and `Policy.goal`.
        reached: Holds when the goal is met.
        space: In place of `reached`, the `Discrete`, `MultiDiscrete` or `Box` space of an argument,
            which the meta-controller chooses with the goal.
        achieved: With `space`, gives the argument that holds now: None, or anything outside the
            space, if none does. The goal is reached when that is the one asked for.
        within: For a `Box`, the distance at which an argument counts as reached.
        available: The goal is offered only while this holds.
        failed: Ends the goal's option as a failure.
        once: Stop offering the goal once it has been met in the episode.
        timeout: Moves after which its option gives up, in place of `goals.timeout`.
        reward: Extra reward for the controller on each move toward this goal: a number, or a test.
        controller: A script that returns the action toward this goal.
        over: The names of the goals that lead to it. One more level then chooses among those,
            when the level above asks for this one.
    """

    name: str
    reached: Test | None = None
    _: KW_ONLY
    space: gym.Space | None = field(default=None, hash=False)
    achieved: Test | None = None
    within: float | None = None
    available: Test | None = None
    failed: Test | None = None
    once: bool = False
    timeout: int | None = None
    reward: Test | float | None = None
    controller: Function | None = None
    over: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or self.name == OWN_GOAL:
            raise UsageError(f"A goal cannot be named {self.name!r}. Give it a word or two.")
        if self.name.encode(errors="replace").decode() != self.name:
            raise UsageError(f"A goal cannot be named {self.name!r}, which is not valid Unicode.")
        owner = f"goal {self.name!r}"
        if self.space is None and self.achieved is None and self.within is None:
            _check_test(self.reached, "reached", owner, optional=False)
        else:
            self._check_argument(owner)
        for role in ("available", "failed"):
            _check_test(getattr(self, role), role, owner)
        if not (isinstance(self.reward, numbers.Real) and math.isfinite(self.reward)):
            _check_test(self.reward, "reward", owner)
        _check_count(self.timeout, "timeout", owner)
        if self.controller is not None and not callable(self.controller):
            raise UsageError(f"`controller` of {owner} must be a function of (observation, info).")
        names = isinstance(self.over, list | tuple) and all(type(n) is str for n in self.over)
        if not names:
            raise UsageError(f'`over` of {owner} must be a list of names, such as ["key", "door"].')
        object.__setattr__(self, "over", tuple(self.over))
        if self.over and self.controller:
            raise UsageError(f"The {owner} is over other goals, so it cannot have a `controller`.")

    @property
    def argument(self) -> ArgumentSpec | None:
        """Its `space` and `within`, as a run stores them."""
        owner = f"goal {self.name!r}"
        return None if self.space is None else read_argument_space(self.space, self.within, owner)

    def _check_argument(self, owner: str) -> None:
        if not self.argument:
            raise UsageError(f"The {owner} needs a `space`, to go with `achieved` or `within`.")
        _check_test(self.achieved, "achieved", owner, optional=False)
        if self.reached is not None:
            raise UsageError(
                f"The {owner} has an argument, so `achieved` says when it is reached. "
                "Remove `reached`."
            )
        if self.controller:
            raise UsageError(f"The {owner} has an argument, so it cannot have a `controller`.")


@dataclass(frozen=True, eq=False)
class Task:
    """An environment and its goals. With no goals, it trains flat.

    Args:
        env: A Gymnasium id, a function that makes the environment, or a `JaxEnv`.
        goals: What the meta-controller chooses from.
        facts: Reads the unwrapped environment and returns entries to add to `info`.
        success: Whether an episode succeeded, read on its last step.
        label: The name that `explain` gives a state.
        place: Names where the agent is, coarsely, as anything hashable. Training then also
            restarts from places that it has reached, by copying the environment. None is a
            place not worth going on from. No network sees it.
        action_mask: The key of `info` that says which actions are allowed.
        choice_limit: Ends an episode after this many goal choices. A goal that already holds is
            then still offered, and choosing it spends a choice without moving.
        steps: The default training budget.
        name: Names the task in run folders and reports.

    Example:
        >>> row = subgoal.Goal("second row", reached=lambda cell, info: 4 <= cell < 8)
        >>> run = subgoal.train(subgoal.Task("FrozenLake-v1", [row]), steps=1_000)
    """

    env: str | Callable[[], gym.Env] | JaxEnv
    goals: Sequence[Goal] = ()
    _: KW_ONLY
    facts: Callable[[Any], Info] | None = None
    success: Test | None = None
    label: Test | None = None
    place: Test | None = None
    action_mask: str | None = None
    choice_limit: int | None = None
    steps: int = 300_000
    name: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.env, str) or self.compiled or callable(self.env)):
            raise UsageError(
                advice_for(self.env)
                or "`env` must be a Gymnasium id or a function that makes the environment, because "
                "training needs many copies. Write env=lambda: MyEnv()."
            )
        if not isinstance(self.goals, Sequence) or not all(
            isinstance(goal, Goal) for goal in self.goals
        ):
            raise UsageError('`goals` must be a list such as [Goal("key", reached="has_key")].')
        object.__setattr__(self, "goals", tuple(self.goals))
        if len(self.goals) > MAX_GOALS:
            raise UsageError(f"The task has {len(self.goals)} goals; the limit is {MAX_GOALS}.")
        for name, count in Counter(goal.name for goal in self.goals).items():
            if count > 1:
                raise UsageError(f"{count} goals are named {name!r}. Give each its own name.")
        heights({goal.name: goal.over for goal in self.goals})
        if (count := sum(goal.space is not None for goal in self.goals)) > _MAX_WITH_ARGUMENTS:
            raise UsageError(f"{count} goals have an argument; the limit is {_MAX_WITH_ARGUMENTS}.")
        if count and self.choice_limit:
            raise UsageError("A task with a `choice_limit` cannot have goals with arguments.")
        if self.facts is not None and (self.compiled or not callable(self.facts)):
            raise UsageError(
                "`facts` must be a function of the unwrapped environment. "
                "A JaxEnv has a `facts` method for this."
            )
        for role in ("success", "label", "place"):
            _check_test(getattr(self, role), role, "the task")
        if not isinstance(self.action_mask, str | None):
            raise UsageError('`action_mask` must be a key of info, such as "action_mask".')
        for role in ("choice_limit", "steps"):
            _check_count(getattr(self, role), role, "the task")

    @property
    def compiled(self) -> bool:
        """Whether the environment is written in JAX."""
        return hasattr(type(self.env), "to_gymnasium")

    def truncates(self, flagged: bool, moves: int, limit: int) -> bool:
        """Whether an episode is cut after so many `moves`, if the environment `flagged` it or not.

        A JaxEnv's only truncation is its time limit, and the agent's `limit` replaces that.
        """
        return moves >= limit or (flagged and not self.compiled)

    def make_env(self, render_mode: str | None = None) -> gym.Env:
        """A new environment whose `info` also holds the facts and `previous`.

        Args:
            render_mode: As in Gymnasium, such as "rgb_array".
        """
        source: Any = self.env
        try:
            if isinstance(source, str):
                env = gym.make(source, disable_env_checker=True, **_rendering(render_mode))
            else:
                env = source.to_gymnasium(render_mode) if self.compiled else source()
        except SubgoalError:
            raise
        except FAILURES as error:
            raise TaskError(f"Cannot make the environment: {describe(error)}") from error
        if not isinstance(env, gym.Env):
            raise TaskError(
                f"`env` made a {type(env).__name__}, which is not a gymnasium.Env. "
                + (advice_for(env) or "Return an instance of a subclass of that.")
            )
        if render_mode and env.render_mode is None:
            env.unwrapped.render_mode = render_mode
        return WithFacts(env, self.facts)


def _rendering(render_mode: str | None) -> dict[str, Any]:
    # Many environments take no `render_mode` argument at all.
    return {"render_mode": render_mode} if render_mode else {}


def _check_test(test: object, role: str, owner: str, optional: bool = True) -> None:
    if not (isinstance(test, str) or callable(test) or (optional and test is None)):
        raise UsageError(
            f"`{role}` of {owner} is {test!r}. "
            "Give a key of info, or a function of (observation, info)."
        )


def _check_count(count: object, role: str, owner: str) -> None:
    if count is not None and (type(count) is not int or count < 1):
        raise UsageError(f"`{role}` of {owner} is {count!r}. Give a whole number, 1 or more.")
