"""The compiled driver's two programs: a chunk of training, and a batch of evaluation."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.carry import Carry, zero_carry
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.statistics import columns
from subgoal.agents.timestep import unpack
from subgoal.environments.jax_batch import JaxBatch
from subgoal.networks.trees import select, zeros_like
from subgoal.training import steps
from subgoal.training.driver import Budget
from subgoal.training.keys import key_for
from subgoal.training.learning import LevelSums, learn, no_metrics, waits_for_episodes
from subgoal.training.seed_axis import over_seeds
from subgoal.training.state import Experience, State, params_of
from subgoal.training.steps import EpisodeEnds, EvaluationMode, Observed

_LOG_SLACK = 512


class Log(NamedTuple):
    """What happened during a chunk."""

    ended: Int[Array, ""]
    """How many episodes."""
    steps: Int[Array, " capacity"]
    rows: Float[Array, "capacity columns"]
    faults: Bool[Array, "envs sources"]
    metrics: LevelSums

    def extend(self, ends: EpisodeEnds, counts: Int[Array, " time"], faults: Array) -> Log:
        over = ends.over.ravel()
        slots = jnp.where(over, self.ended + jnp.cumsum(over) - 1, len(self.steps))
        return self._replace(
            ended=self.ended + over.sum(),
            steps=self.steps.at[slots].set(counts.repeat(ends.over.shape[1]), mode="drop"),
            rows=self.rows.at[slots].set(ends.rows.reshape(len(over), -1), mode="drop"),
            faults=self.faults | faults.any(axis=0),
        )


Loop = tuple[State, Log]


def train_chunk(agent: AgentSpec, state: State, budget: Budget, ticks: int) -> Loop:
    """Train for `ticks`, or until a seed's budget is spent, its log is full, or it meets NaN."""
    seeds, last_tick = state.experience.seed, state.experience.progress.ticks + ticks

    def unfinished(loop: Loop) -> Array:
        state, log = loop
        progress = state.experience.progress
        funded = (progress.steps < budget.steps) & (progress.episodes < budget.episodes)
        room = (progress.ticks < last_tick) & (log.ended <= _LOG_SLACK)
        return jnp.all(funded & room) & ~log.faults.any()

    log = over_seeds(partial(_empty_log, agent), seeds)(state)
    return jax.lax.while_loop(unfinished, over_seeds(partial(_cycle, agent), seeds), (state, log))


def _empty_log(agent: AgentSpec, state: State) -> Log:
    capacity, faults = agent.envs * agent.period + _LOG_SLACK, jnp.zeros_like(state.envs.faults())
    rows = jnp.zeros((capacity, len(columns(agent.task))))
    metrics = no_metrics(agent, state.levels, state.experience)
    return Log(jnp.int32(0), jnp.zeros(capacity, int), rows, faults, metrics)


def _cycle(agent: AgentSpec, loop: Loop) -> Loop:
    """A period; or, for a learner that waits for it, periods up to an episode's end."""
    period, before = partial(_period, agent), loop[1].ended
    if not any(map(waits_for_episodes, agent.levels)):
        return period(loop)
    state, log = jax.lax.while_loop(lambda loop: loop[1].ended == before, period, loop)
    levels, metrics = learn(agent, state.levels, state.experience, log.metrics, episodic=True)
    return state._replace(levels=levels), log._replace(metrics=metrics)


def _period(agent: AgentSpec, loop: Loop) -> Loop:
    (levels, experience, envs), log = loop

    def tick(moving: tuple[Experience, JaxBatch], _: None) -> Any:
        experience, envs = moving
        envs, observed = _step(agent, envs, experience.carry)
        experience, ends = steps.act_to_train(agent, params_of(levels), experience, observed)
        return (experience, envs), (ends, experience.progress.steps, envs.faults())

    (experience, envs), happened = jax.lax.scan(tick, (experience, envs), length=agent.period)
    levels, metrics = learn(agent, levels, experience, log.metrics, episodic=False)
    return State(levels, experience, envs), log.extend(*happened)._replace(metrics=metrics)


def play_batch(
    mode: EvaluationMode, agent: AgentSpec, envs: JaxBatch, networks: Any, streams: Any, number: int
) -> Float[Array, "... episodes columns"]:
    """For each seed's networks and stream, one episode in each of `envs`, which have not begun."""
    count = len(envs.worlds.moves)

    def play(networks: Networks, stream: Array) -> Array:
        for_envs, for_acting = jax.random.split(key_for("evaluation", stream, number))

        def tick(loop: tuple[EpisodeEnds, int, JaxBatch, Carry]) -> Any:
            ends, ticks, envs, carry = loop
            action = carry.action._replace(wait=carry.action.wait | ends.over)
            envs, observed = _step(agent, envs, carry._replace(action=action))
            key = jax.random.fold_in(for_acting, ticks)
            carry, latest = steps.act_to_evaluate(agent, networks, mode, observed, key)
            return jax.vmap(select)(ends.over, ends, latest), ticks + 1, envs, carry

        ends = EpisodeEnds(jnp.zeros(count, bool), jnp.zeros((count, len(columns(agent.task)))))
        start = ends, 0, envs.seeded(for_envs), zeros_like(zero_carry(agent, networks), count)
        ends, *_ = jax.lax.while_loop(lambda loop: ~loop[0].over.all(), tick, start)
        return ends.rows

    return over_seeds(play, streams)(networks, streams)


def _step(agent: AgentSpec, envs: JaxBatch, carry: Carry) -> tuple[JaxBatch, Observed]:
    """Step and observe. Between a script's moves there is nothing to decide, so it skips ahead."""
    action = carry.action
    if agent.levels[0].learns:
        envs, readings = envs.step(action)
        return envs, steps.observe_batch(agent, carry, readings)

    def move(loop: tuple[Any, ...]) -> tuple[Any, ...]:
        envs, carry, moves, wait, _ = loop
        envs, readings = envs.step(action._replace(wait=wait))
        carry, _, moved = steps.observe_batch(agent, carry, readings)
        wait = ~moved | carry.needs_goal(0)
        return envs, carry, moves + moved, wait, ~wait.all()

    start = (envs, carry, jnp.zeros(len(action.wait), int), action.wait, jnp.bool(True))
    envs, carry, moves, *_ = jax.lax.while_loop(lambda loop: loop[-1], move, start)
    return envs, Observed(carry, unpack(agent.task, envs.worlds.readings), moves)
