"""Plays a task with no goals and no learning, preferring what it has not done yet."""

import itertools
import math
import random
from collections import Counter
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from subgoal.analysis.discovery.reader import Reader
from subgoal.analysis.discovery.recording import RESET, Recording
from subgoal.errors import TaskError, describe
from subgoal.tasks.actions import to_env_action
from subgoal.tasks.sensing import guarded, success_test
from subgoal.tasks.spec import ActionSpec
from subgoal.tasks.task import Task

_MOST_COMBINATIONS = 32
_PILOT_STEPS = 500
_FEWEST_EPISODES = 20
_SHORTEST_CUT = 200
_FUTILE = 0.01


class Visit(NamedTuple):
    reading: np.ndarray
    action: int = RESET
    reward: float = 0.0
    terminated: bool = False
    succeeded: bool = False


class Explorer:
    """Remembers where each action led from each state, and avoids where it has been lately.

    Each episode also draws its own liking for each action. So some episodes seldom take the one
    that undoes their progress, whichever that is.
    """

    def __init__(self, actions: int, chance: random.Random) -> None:
        self._actions, self._chance = range(actions), chance
        self._successors: dict[int, list[int | None]] = {}

    def begin(self, state: int) -> None:
        self._state, self._visits = state, Counter([state])
        self._liking = [self._chance.expovariate(1) for _ in self._actions]

    def choose(self, allowed: Any) -> int:
        known = self._successors.setdefault(self._state, [None] * len(self._actions))
        weights = [
            liking * self._appeal(successor) * bool(allow)
            for liking, successor, allow in zip(self._liking, known, allowed, strict=True)
        ]
        return self._chance.choices(self._actions, weights if any(weights) else None)[0]

    def arrive(self, action: int, state: int, lost: bool) -> None:
        """An action that loses the episode is remembered as one that does nothing."""
        self._successors[self._state][action] = self._state if lost else state
        self._state = state
        self._visits[state] += 1

    def _appeal(self, successor: int | None) -> float:
        if successor is None:
            return 1.0
        return (_FUTILE if successor == self._state else 1) / (1 + self._visits[successor]) ** 2


def action_menu(actions: ActionSpec, space: gym.Space, seed: int) -> list[Any]:
    """Every action, or a sample where there are too many to try."""
    if actions.kind == "discrete":
        return [to_env_action(actions, choice) for choice in range(int(actions.scale[0]))]
    if actions.kind == "multi-discrete" and math.prod(actions.scale) <= _MOST_COMBINATIONS:
        choices = itertools.product(*(range(int(count)) for count in actions.scale))
        return [to_env_action(actions, choice) for choice in choices]
    space.seed(seed)
    return [space.sample() for _ in range(_MOST_COMBINATIONS)]


def explore(
    task: Task, env: gym.Env, reader: Reader, menu: list[Any], steps: int, seed: int
) -> Recording:
    """Exactly `steps` moves. Long episodes are cut, since evidence is counted in episodes."""
    chance = random.Random(seed)
    explorer, longest = Explorer(len(menu), chance), max(_SHORTEST_CUT, steps // _FEWEST_EPISODES)
    mask = task.action_mask and guarded(task.action_mask, "`action_mask`")
    success = success_test(task)
    steady, rows, left = np.ones(reader.width, bool), list[Visit](), 0

    def state() -> int:
        return hash(rows[-1].reading[steady].tobytes())

    for step in range(steps):
        if step == _PILOT_STEPS:
            steady = ~_gather(rows).restless
        try:
            if not left:
                observation, info = env.reset(seed=chance.getrandbits(31))
                rows.append(Visit(reader.read(observation, info)))
                explorer.begin(state())
                left = longest
            action = explorer.choose(mask(observation, info) if mask else [True] * len(menu))
            observation, given, terminated, truncated, info = env.step(menu[action])
            reward, ended = float(given), terminated or truncated
            won = bool(ended and success and success(observation, info))
            rows.append(Visit(reader.read(observation, info), action, reward, terminated, won))
            if not (np.isfinite(rows[-1].reading).all() and math.isfinite(reward)):
                raise TaskError("The observation or the reward is NaN or infinite.")
        except Exception as error:
            cause = error if isinstance(error, TaskError) else f"It raised {describe(error)}"
            raise TaskError(f"At step {step} of exploring the environment: {cause}") from error
        # Where every step costs, an ending that costs no more is the way out.
        escaped = rows[-2].reward <= reward < 0
        explorer.arrive(action, state(), lost=terminated and reward <= 0 and not (won or escaped))
        left = 0 if ended else left - 1
    return _gather(rows)


def _gather(rows: list[Visit]) -> Recording:
    return Recording(*map(np.array, zip(*rows, strict=True)))
