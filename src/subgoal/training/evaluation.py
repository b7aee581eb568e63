"""Turns evaluation episodes into a seed's result and a diagnosis by goal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import msgspec
import numpy as np

from subgoal.agents.spec import AgentSpec
from subgoal.agents.statistics import OPTION_COUNTS, columns
from subgoal.errors import TaskError
from subgoal.intervals import mean_interval
from subgoal.tasks.spec import OWN_GOAL
from subgoal.training.driver import Driver, EvaluationRequest
from subgoal.training.steps import EvaluationMode

Purpose = Literal["final", "interim", "later"]
"""Each has episodes of its own, so that stopping on a lucky evaluation flatters no result."""

_SLOW_STEP_SECONDS = 2e-4
_ENOUGH_TO_AGREE = 60
_MUCH = 0.1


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
    unasked: float | None = None
    """The share of the times it came to hold in which it was not being pursued."""
    missed_by: float | None = None
    """How far from its argument an option ended: a distance, or how many elements were wrong."""


class Evaluation(msgspec.Struct, kw_only=True):
    mean_return: float = msgspec.field(name="return")
    interval: tuple[float, float] | None
    """95%, for the mean return over episodes."""
    success: float | None
    length: float
    evaluated: int
    capped: int
    """Episodes that had not ended by `training.max_steps`."""
    goals: list[GoalDiagnosis]
    sampled_return: float | None = None
    """Given only where sampling the choices earns far more than taking the likeliest."""

    @property
    def named_moves(self) -> float:
        """The share of moves that the controller made under a named goal."""
        named = (goal for goal in self.goals if goal.level == 1 and goal.goal != OWN_GOAL)
        return sum(goal.chosen * (goal.moves or 0) for goal in named) / (self.length or 1)

    def of_seed(self, seed: int, steps: int, episodes: int) -> SeedResult:
        return SeedResult(seed=seed, steps=steps, episodes=episodes, **msgspec.structs.asdict(self))


class SeedResult(Evaluation, kw_only=True):
    seed: int
    steps: int
    episodes: int
    """With `steps`, how long it was trained."""


def default_episodes(step_seconds: float, compiled: bool) -> int:
    return 100 if step_seconds > _SLOW_STEP_SECONDS and not compiled else 1000


def evaluate(
    driver: Driver, agent: AgentSpec, requests: Mapping[int, EvaluationRequest], purpose: Purpose
) -> dict[int, Evaluation]:
    """`requests` and the result are by seed. All ask for the same episodes and mode."""

    def play(seeds: Sequence[int], **changes: Any) -> dict[int, np.ndarray]:
        shift = 1_000_003 * get_args(Purpose).index(purpose)
        own = [requests[seed]._replace(stream=(seed + shift) % 2**31, **changes) for seed in seeds]
        return dict(zip(seeds, driver.evaluate(own) if own else [], strict=True))

    found = {seed: summarise(agent, rows) for seed, rows in play(list(requests)).items()}
    samples = any(level.learns and level.learner.stochastic for level in agent.levels)
    doubtful = [s for s in found if samples and _far_above(requests[s].training_returns, found[s])]
    for seed, rows in play(doubtful, mode=EvaluationMode(sample=True)).items():
        if _far_above(returns := rows[:, columns(agent.task).index("return")], found[seed]):
            found[seed].sampled_return = _tidy(float(returns.mean(dtype=np.float64)))
    return found


def _far_above(returns: Sequence[float] | np.ndarray, greedy: Evaluation) -> bool:
    if not len(returns):
        return False
    mean, error = np.mean(returns), np.std(returns) / math.sqrt(len(returns))
    highest = greedy.interval[1] if greedy.interval else greedy.mean_return
    much = _MUCH * max(abs(mean), abs(greedy.mean_return))
    return bool(mean - 2 * error > highest and mean - greedy.mean_return > much)


def summarise(agent: AgentSpec, rows: np.ndarray) -> Evaluation:
    spec = agent.task
    column = dict(zip(columns(spec), rows.T.astype(np.float64), strict=True))
    returns, count, interval = column["return"], len(rows), None
    if not np.isfinite(returns).all():
        raise TaskError("In evaluation: The reward was NaN or infinite.")
    # A few episodes that agree say nothing of how far others might differ.
    if count >= _ENOUGH_TO_AGREE or np.ptp(returns):
        low, high = mean_interval(returns)
        interval = _tidy(low), _tidy(high)
    return Evaluation(
        mean_return=_tidy(returns.mean()),
        interval=interval,
        success=float(column["success"].mean()) if spec.has_success else None,
        length=float(column["length"].mean()),
        evaluated=count,
        capped=int(np.sum(column["length"] >= (agent.cap or math.inf))),
        goals=diagnose(column, _levels_of_goals(agent)),
    )


def _levels_of_goals(agent: AgentSpec) -> dict[str, int]:
    """From the top down. The task's own reward is shown as the controller pursues it."""
    names = agent.task.goal_names
    if not agent.goals.hierarchy:
        return dict.fromkeys(names[:-1], 1)
    return {
        names[goal]: height + 1
        for height, level in reversed(list(enumerate(agent.levels[:-1])))
        for goal in level.spec.goals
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
        misses = column.get(f"missed_by/{goal}")
        return GoalDiagnosis(
            missed_by=None if misses is None else _ratio(misses.sum(), chosen.sum()),
            goal=goal,
            level=levels[goal],
            chosen=float(chosen.mean()),
            met=episodes / len(met),
            repeats=_ratio(met.sum() - episodes, episodes),
            return_after=_ratio(column[f"return_after/{goal}"][met > 0].sum(), episodes),
            unasked=_ratio(np.maximum(met - column[f"reached/{goal}"], 0).sum(), met.sum()),
            **per_option,
        )

    return list(map(one, levels))


def mean_diagnosis(results: Sequence[Evaluation]) -> list[GoalDiagnosis]:
    """Each figure's mean over the seeds that have it."""

    def mean(values: Sequence[float | None]) -> Any:
        known = [value for value in values if value is not None]
        return _ratio(sum(known), len(known))

    per_seed = ([msgspec.structs.astuple(goal) for goal in result.goals] for result in results)
    return [
        GoalDiagnosis(*seeds[0][:2], *map(mean, list(zip(*seeds, strict=True))[2:]))
        for seeds in zip(*per_seed, strict=True)
    ]


def _ratio(part: float, whole: float) -> float | None:
    return _tidy(part / whole) if whole else None


def _tidy(number: float) -> float:
    """Rewards were summed in single precision, so further digits are noise."""
    return float(f"{number:.7g}")
