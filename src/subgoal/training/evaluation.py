"""Turns evaluation episodes into a seed's result and a diagnosis by goal."""

import math
from collections.abc import Mapping
from typing import Literal

import msgspec
import numpy as np

from subgoal.agents.act import Networks
from subgoal.agents.agent import Agent
from subgoal.agents.tally import OPTION_COUNTS, columns
from subgoal.training.driver import Driver
from subgoal.training.steps import Manner

Occasion = Literal["final", "interim", "later"]
"""Each has episodes of its own, so that stopping on a lucky evaluation flatters no result."""

_OCCASIONS = ("final", "interim", "later")
_SLOW_STEP_SECONDS = 2e-4
_NORMAL_95 = 1.96


class GoalDiagnosis(msgspec.Struct):
    goal: str
    level: int
    """The level that pursues it. The controller is level 1."""
    chosen: float
    """Options per episode. The four endings are shares of them, and `moves` is their mean."""
    reached: float | None
    failed: float | None
    timed_out: float | None
    cut: float | None
    moves: float | None
    met: float
    """The share of episodes in which it came to hold, chosen or not."""
    repeats: float | None
    """In those episodes, how many more times it did."""
    return_after: float | None
    """In those episodes, the return from the first time on."""


class Evaluation(msgspec.Struct):
    mean_return: float = msgspec.field(name="return")
    interval: tuple[float, float] | None
    """95%, for the mean return over episodes."""
    success: float | None
    length: float
    evaluated: int
    capped: int
    """Episodes that had not ended by `training.max_steps`."""
    goals: list[GoalDiagnosis]

    def of_seed(self, seed: int, steps: int, episodes: int) -> "SeedResult":
        return SeedResult(seed=seed, steps=steps, episodes=episodes, **msgspec.structs.asdict(self))


class SeedResult(Evaluation):
    seed: int
    steps: int
    episodes: int
    """With `steps`, how long it was trained."""


def default_episodes(step_seconds: float, compiled: bool) -> int:
    return 100 if step_seconds > _SLOW_STEP_SECONDS and not compiled else 1000


def evaluate(
    driver: Driver,
    agent: Agent,
    networks: Mapping[int, Networks],
    episodes: int,
    occasion: Occasion,
    manner: Manner | None = None,
) -> dict[int, Evaluation]:
    """`networks` and the result are by seed."""
    streams = [(seed + 1_000_003 * _OCCASIONS.index(occasion)) % 2**31 for seed in networks]
    played = driver.evaluate(list(networks.values()), streams, episodes, manner or Manner())
    return {seed: summarise(agent, rows) for seed, rows in zip(networks, played, strict=True)}


def summarise(agent: Agent, rows: np.ndarray) -> Evaluation:
    outline = agent.outline
    column = dict(zip(columns(outline), rows.T.astype(np.float64), strict=True))
    mean, count = float(column["return"].mean()), len(rows)
    margin = _NORMAL_95 * float(column["return"].std(ddof=1)) / math.sqrt(count) if count > 1 else 0
    return Evaluation(
        mean_return=_tidy(mean),
        interval=(_tidy(mean - margin), _tidy(mean + margin)) if count > 1 else None,
        success=float(column["success"].mean()) if outline.has_success else None,
        length=float(column["length"].mean()),
        evaluated=count,
        capped=int(np.sum(column["length"] >= (agent.cap or math.inf))),
        goals=diagnose(column, _levels_of_goals(agent)),
    )


def _levels_of_goals(agent: Agent) -> dict[str, int]:
    """From the top down. The task's own reward is shown as the controller pursues it."""
    names = agent.outline.goal_names
    if not agent.goals.hierarchy:
        return dict.fromkeys(names[:-1], 1)
    return {
        names[goal]: height + 1
        for height, level in reversed(list(enumerate(agent.levels[:-1])))
        for goal in level.goals
        if goal != agent.own_goal or height == 0
    }


def diagnose(column: Mapping[str, np.ndarray], levels: Mapping[str, int]) -> list[GoalDiagnosis]:
    """From columns of per-episode metrics, for the goals in `levels`."""

    def one(goal: str) -> GoalDiagnosis:
        chosen, met = column[f"chosen/{goal}"], column[f"met/{goal}"]
        per_option = {
            count: _ratio(column[f"{count}/{goal}"].sum(), chosen.sum())
            for count in (*OPTION_COUNTS, "moves")
        }
        episodes = int(np.count_nonzero(met))
        return GoalDiagnosis(
            goal=goal,
            level=levels[goal],
            chosen=float(chosen.mean()),
            met=episodes / len(met),
            repeats=_ratio(met.sum() - episodes, episodes),
            return_after=_ratio(column[f"return_after/{goal}"][met > 0].sum(), episodes),
            **per_option,
        )

    return list(map(one, levels))


def _ratio(part: float, whole: float) -> float | None:
    return _tidy(part / whole) if whole else None


def _tidy(number: float) -> float:
    """Rewards were summed in single precision, so further digits are noise."""
    return float(f"{number:.7g}")
