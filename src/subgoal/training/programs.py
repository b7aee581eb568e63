"""The compiled driver's two programs: a chunk of training, and a batch of evaluation."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.carry import Carry, zero_carry
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.statistics import columns
from subgoal.agents.timestep import Action, TimeStep, unpack
from subgoal.networks.trees import zeros_like
from subgoal.training.driver import Budget
from subgoal.training.jax_batch import JaxBatch
from subgoal.training.keys import key_for
from subgoal.training.learning import MetricSums, learn, no_metrics, waits_for_episodes
from subgoal.training.seed_axis import SeedAxis
from subgoal.training.state import State, params_of, zero_action
from subgoal.training.steps import (
    EpisodeEnds,
    EvaluationMode,
    act_to_evaluate,
    act_to_train,
    observe_batch,
)

_LOG_SLACK = 512


class Log(NamedTuple):
    """What happened during a chunk."""

    ended: Int[Array, ""]
    """How many episodes."""
    steps: Int[Array, " capacity"]
    rows: Float[Array, "capacity columns"]
    faults: Bool[Array, "envs sources"]
    metrics: MetricSums

    def extend(self, ends: EpisodeEnds, steps: Int[Array, " time"], faults: Array) -> "Log":
        over = ends.over.ravel()
        slots = jnp.where(over, self.ended + jnp.cumsum(over) - 1, len(self.steps))
        return self._replace(
            ended=self.ended + over.sum(),
            steps=self.steps.at[slots].set(steps.repeat(ends.over.shape[1]), mode="drop"),
            rows=self.rows.at[slots].set(ends.rows.reshape(len(over), -1), mode="drop"),
            faults=self.faults | faults.any(axis=0),
        )


Loop = tuple[State, Log]


def train_chunk(
    seeds: SeedAxis, agent: AgentSpec, state: State, budget: Budget, ticks: int
) -> Loop:
    """Train for `ticks`, or until a seed's budget is spent, its log is full, or it meets NaN."""
    capacity, worlds = agent.envs * agent.period + _LOG_SLACK, state.envs[0].worlds
    rows = jnp.zeros((capacity, len(columns(agent.task))))
    faults = jnp.zeros(
        (agent.envs, len(agent.task.parts) + worlds.readings.signals.shape[-1]), bool
    )
    empty = Log(jnp.int32(0), jnp.zeros(capacity, int), rows, faults, no_metrics(agent))
    last_tick = state.experience.progress.ticks + ticks

    def unfinished(loop: Loop) -> Array:
        progress, log = loop[0].experience.progress, loop[1]
        funded = (progress.steps < budget.steps) & (progress.episodes < budget.episodes)
        room = (progress.ticks < last_tick) & (log.ended <= _LOG_SLACK)
        return jnp.all(funded & room) & ~log.faults.any()

    return jax.lax.while_loop(
        unfinished, seeds.map(partial(_cycle, agent)), (state, seeds.repeat(empty))
    )


def _cycle(agent: AgentSpec, loop: Loop) -> Loop:
    """A period; or, for a learner that waits for it, periods up to an episode's end."""
    period, before = partial(_period, agent), loop[1].ended
    if not any(map(waits_for_episodes, agent.levels)):
        return period(loop)
    state, log = jax.lax.while_loop(lambda loop: loop[1].ended == before, period, loop)
    levels, metrics = learn(agent, state.levels, state.experience, log.metrics, episodic=True)
    return state._replace(levels=levels), log._replace(metrics=metrics)


def _period(agent: AgentSpec, loop: Loop) -> Loop:
    (levels, *moving), log = loop

    def tick(moving: Any, _: None) -> Any:
        experience, (envs, action) = moving
        envs, carry, timestep, moves = _step(agent, envs, action, experience.carry)
        experience, action, ends = act_to_train(
            agent, params_of(levels), experience, carry, timestep, moves
        )
        return [experience, (envs, action)], (ends, experience.progress.steps, envs.faults())

    (experience, envs), happened = jax.lax.scan(tick, moving, length=agent.period)
    levels, metrics = learn(agent, levels, experience, log.metrics, episodic=False)
    return State(levels, experience, envs), log.extend(*happened)._replace(metrics=metrics)


def play_batch(
    seeds: SeedAxis,
    mode: EvaluationMode,
    agent: AgentSpec,
    envs: JaxBatch,
    networks: Networks,
    seed: Array,
    number: int,
) -> Float[Array, "... episodes columns"]:
    """One episode in each of the environments, which have not begun."""
    count = len(envs.worlds.moves)

    def play(networks: Networks, seed: Array) -> Array:
        for_envs, for_acting = jax.random.split(key_for("evaluation", seed, number))

        def tick(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            ticks, envs, action, carry, (over, rows) = loop
            envs, carry, timestep, _ = _step(
                agent, envs, action._replace(wait=action.wait | over), carry
            )
            key = jax.random.fold_in(for_acting, ticks)
            carry, action, ends = act_to_evaluate(agent, networks, carry, timestep, key, mode)
            return (
                ticks + 1,
                envs,
                action,
                carry,
                (over | ends.over, jnp.where(over[:, None], rows, ends.rows)),
            )

        action, carry = zeros_like((zero_action(agent), zero_carry(agent, networks)), count)
        ends = jnp.zeros(count, bool), jnp.zeros((count, len(columns(agent.task))))
        start = (0, envs.seeded(for_envs), action, carry, ends)
        return jax.lax.while_loop(lambda loop: ~loop[-1][0].all(), tick, start)[-1][1]

    return seeds.map(play)(networks, seed)


def _step(
    agent: AgentSpec, envs: JaxBatch, action: Action, carry: Carry
) -> tuple[JaxBatch, Carry, TimeStep, Array]:
    """Step and observe, until there is something to decide. Also returns each one's moves.

    Between a script's moves there is nothing, so it skips ahead to the option's end.
    """
    if agent.levels[0].learns:
        envs, readings = envs.step(action)
        carry, timestep = observe_batch(agent, carry, readings)
        return envs, carry, timestep, timestep.moved

    def move(loop: tuple[Any, ...]) -> tuple[Any, ...]:
        envs, carry, moves, wait, _ = loop
        envs, readings = envs.step(action._replace(wait=wait))
        carry, timestep = observe_batch(agent, carry, readings)
        wait = ~timestep.moved | carry.needs_goal(0)
        return envs, carry, moves + timestep.moved, wait, ~wait.all()

    start = (envs, carry, jnp.zeros(len(action.wait), int), action.wait, jnp.bool(True))
    envs, carry, moves, *_ = jax.lax.while_loop(lambda loop: loop[-1], move, start)
    return envs, carry, unpack(agent.task, envs.worlds.readings), moves
