"""Each level's updates: sample traces, relabel them, work out their rewards, and learn."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.agents.spec import AgentSpec, Level
from subgoal.errors import UsageError
from subgoal.learners.batch import relabel
from subgoal.learners.buffer import ReplayBuffer
from subgoal.learners.learner import Metrics, TrainState
from subgoal.learners.samplers import Episodes
from subgoal.learners.spec import Progress
from subgoal.networks.trees import Filtered
from subgoal.training.keys import key_for
from subgoal.training.state import Experience, TrainStates

LevelMetrics = dict[int, dict[str, float]]
"""By level, where the controller is 1: the number of `updates`, and each metric's mean."""

_MOST_METRICS = 64
_TAKEN = ("seed", "steps", "episode", "episodes", "length", "level", "updates")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MetricSums:
    totals: Float[Array, "levels 2 metrics"]
    """The sum of each metric, and the number of updates in which it was not NaN."""
    names: "_Names" = dataclasses.field(metadata={"static": True})

    def add(self, height: int, metrics: Metrics) -> "MetricSums":
        for name, value in metrics.items():
            if name in _TAKEN or jnp.ndim(value) or len(metrics) >= _MOST_METRICS:
                raise UsageError(
                    f"The metric {name!r}, of shape {jnp.shape(value)}, cannot be a column. Return "
                    f"under {_MOST_METRICS} scalars, with names other than {', '.join(_TAKEN)}."
                )
        self.names[height + 1] = ["updates", *metrics]
        values = jnp.array([1, *metrics.values()], float)
        new = jnp.stack([jnp.where(values == values, values, 0), values == values])
        return MetricSums(self.totals.at[height, :, : len(values)].add(new), self.names)


class _Names(dict[int, list[str]]):
    """Filled in while the updates are traced. To ask for them sooner would trace each twice."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]


def no_metrics(agent: AgentSpec) -> MetricSums:
    return MetricSums(jnp.zeros((len(agent.levels), 2, _MOST_METRICS)), _Names())


def mean_metrics(sums: Sequence[MetricSums]) -> LevelMetrics:
    """A level that has not been updated has 0 `updates`, and NaN for the rest."""
    found: LevelMetrics = {}
    totals = np.sum([np.asarray(each.totals) for each in sums], axis=0, dtype=float)
    for level, names in sorted(sums[0].names.items()) if sums else ():
        total, count = totals[level - 1]
        means = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
        found[level] = dict(zip(names, means.tolist(), strict=False)) | {"updates": int(count[0])}
    return found


def waits_for_episodes(level: Level) -> bool:
    return level.trains and isinstance(level.sampler, Episodes)


def learn(
    agent: AgentSpec,
    states: TrainStates,
    experience: Experience,
    sums: MetricSums | None = None,
    episodic: bool | None = None,
) -> tuple[TrainStates, MetricSums]:
    """Take the updates that are due: of all levels, or of those that are or are not `episodic`."""
    key = key_for("learning", experience.seed, experience.progress.ticks)
    updated, sums = list(states), sums or no_metrics(agent)
    for height, level in enumerate(agent.levels):
        if level.trains and episodic in (None, waits_for_episodes(level)):
            given: Any = experience.buffers[height], experience.progress_of(agent, height)
            updated[height], sums = _learn_level(level, (states[height], sums), key, *given)
    return tuple(updated), sums


def _learn_level(
    level: Level, loop: Any, key: PRNGKeyArray, buffer: ReplayBuffer, progress: Progress
) -> Any:
    sampler = level.sampler

    def once(number: Any, loop: Any) -> Any:
        state, metrics = update(level, loop[0], buffer, progress, jax.random.fold_in(key, number))
        return state, loop[1].add(level.spec.height, metrics)

    def when_due(loop: Any) -> Any:
        if sampler.updates > 1:
            return jax.lax.fori_loop(0, sampler.updates, once, loop)
        # A key that depends on the loop also stops XLA from hoisting reads of the buffer out of
        # it, where they would be fused with the writes and copy the buffer on every step.
        return once(loop[0].cursor.sum(), loop)

    return jax.lax.while_loop(lambda loop: sampler.due(buffer, loop[0].cursor), when_due, loop)


def update(
    level: Level, state: TrainState, buffer: ReplayBuffer, progress: Progress, key: PRNGKeyArray
) -> tuple[TrainState, Metrics]:
    learner, settings, spec = level.learner, level.settings, level.spec
    for_sampler, for_learner = jax.random.split(key)
    trace, cursor = level.sampler.sample(buffer, state.cursor, spec, for_sampler)
    trace = learner.recall(state, trace, for_learner)
    batch = relabel(trace, spec, settings.gamma, settings.semi_markov, learner.all_goals)

    _, reward, others = level.reward(None, batch, progress)
    batch = dataclasses.replace(batch, reward=reward)
    if shaping := settings.shaping:
        kept, reward, own = shaping(state.reward_state.tree, batch, progress)
        if jnp.shape(reward) != batch.reward.shape:
            raise UsageError(
                f"{type(shaping).__name__} gave rewards of shape {jnp.shape(reward)}. Give them "
                f"the shape of batch.reward, {batch.reward.shape}: time, batch and goals."
            )
        batch = dataclasses.replace(batch, reward=reward)
        state = state._replace(reward_state=Filtered(kept))
        others = {**others, **{f"shaping_{name}": own[name] for name in own}}

    state, metrics = learner.update(state, batch, for_learner)
    return state._replace(cursor=cursor), {**metrics, **learner.schedules(progress), **others}
