"""Each level's updates: sample traces, relabel them, work out their rewards, and learn."""

import dataclasses
from functools import partial
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from subgoal.agents.spec import AgentSpec, Level
from subgoal.errors import UsageError
from subgoal.learners.batch import relabel
from subgoal.learners.buffer import ReplayBuffer
from subgoal.learners.learner import Metrics, TrainState
from subgoal.learners.q_hindsight import QHindsight
from subgoal.learners.samplers import Episodes
from subgoal.networks.trees import Filtered, select, zeros_like
from subgoal.training.keys import key_for
from subgoal.training.state import Experience, TrainStates
from subgoal.training.waiting import waits

_TAKEN = ("seed", "steps", "episode", "episodes", "length", "level", "updates")


class MetricSums(eqx.Module):
    """Of one level's updates."""

    totals: Float[Array, "2 metrics"]
    """The sum of each metric, and the number of updates in which it was not NaN."""
    names: tuple[str, ...] = eqx.field(static=True)

    def __init__(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if name in _TAKEN or jnp.ndim(value):
                raise UsageError(
                    f"The metric {name!r}, of shape {jnp.shape(value)}, cannot be a column. Return "
                    f"scalars, with names other than {', '.join(_TAKEN)}."
                )
        self.names, values = ("updates", *metrics), jnp.array([1, *metrics.values()], float)
        self.totals = jnp.stack([jnp.where(values == values, values, 0), values == values])

    def means(self) -> dict[str, float]:
        """With no `updates`, the rest are NaN."""
        total, count = np.asarray(self.totals, float)
        means = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
        return dict(zip(self.names, means.tolist(), strict=True)) | {"updates": int(count[0])}


LevelSums = dict[int, MetricSums]
"""By height, for the levels that train."""


def no_metrics(agent: AgentSpec, states: TrainStates, experience: Experience) -> LevelSums:
    """Only tracing an update tells which metrics it has. JAX keeps that trace for `learn`."""
    key = key_for("learning", experience.seed, 0)
    return {
        height: zeros_like(update.eval_shape(agent, height, states[height], experience, key)[1])
        for height, level in enumerate(agent.levels)
        if level.trains
    }


def waits_for_episodes(level: Level) -> bool:
    return level.trains and isinstance(level.sampler, Episodes)


def learn(
    agent: AgentSpec,
    states: TrainStates,
    experience: Experience,
    sums: LevelSums | None = None,
    episodic: bool | None = None,
) -> tuple[TrainStates, LevelSums]:
    """Take the updates that are due: of all levels, or of those that are or are not `episodic`."""
    updated, sums = list(states), dict(sums or no_metrics(agent, states, experience))
    for height in sums:
        if episodic in (None, waits_for_episodes(agent.levels[height])):
            loop = states[height], sums[height]
            updated[height], sums[height] = _learn_level(agent, height, experience, loop)
    return tuple(updated), sums


def _learn_level(agent: AgentSpec, height: int, experience: Experience, loop: Any) -> Any:
    sampler, buffer = agent.levels[height].sampler, cast(ReplayBuffer, experience.buffers[height])
    key = key_for("learning", experience.seed, experience.progress.ticks)

    def once(number: Any, loop: Any) -> Any:
        state, sums = loop
        state, new = update(agent, height, state, experience, jax.random.fold_in(key, number))
        return state, jax.tree.map(jnp.add, sums, new)

    def when_due(loop: Any) -> Any:
        if sampler.updates > 1:
            return jax.lax.fori_loop(0, sampler.updates, once, loop)
        # A key that depends on the loop also stops XLA from hoisting reads of the buffer out of
        # it, where they would be fused with the writes and copy the buffer on every step.
        return once(loop[0].cursor.sum(), loop)

    return jax.lax.while_loop(lambda loop: sampler.due(buffer, loop[0].cursor), when_due, loop)


@partial(jax.jit, static_argnames="height", inline=True)
def update(
    agent: AgentSpec, height: int, state: TrainState, experience: Any, key: PRNGKeyArray
) -> tuple[TrainState, MetricSums]:
    level, buffer = agent.levels[height], experience.buffers[height]
    progress = experience.progress_of(agent, height)
    learner, settings, spec = level.learner, level.settings, level.spec
    for_sampler, for_learner = jax.random.split(key)
    trace, cursor = level.sampler.sample(buffer, state.cursor, spec, for_sampler)
    batch = relabel(trace, spec, settings.gamma, settings.semi_markov, learner.all_goals)

    if spec.pursued_arguments:
        for_arguments = jax.random.fold_in(for_sampler, 1)
        batch = cast(QHindsight, learner).with_arguments(
            batch, settings.gamma, progress, for_arguments
        )
    batch, others = level.reward.pay(batch, progress)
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

    updated, metrics = learner.update(state, batch, for_learner)
    sums = MetricSums({**metrics, **learner.schedules(progress), **others})
    if height and agent.goals.wait and agent.levels[height - 1].trains:
        waiting = waits(agent, height, state, progress)
        updated, sums = select(waiting, (state, zeros_like(sums)), (updated, sums))
    return updated._replace(cursor=cursor), sums
