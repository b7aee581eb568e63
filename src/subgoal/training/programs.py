"""The compiled driver's two programs: a chunk of training, and a batch of evaluation."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.carry import Carry, zero_carry
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.statistics import columns
from subgoal.agents.timestep import Action, unpack
from subgoal.environments.jax_batch import JaxBatch
from subgoal.networks.trees import zeros_like
from subgoal.tasks.sensing import signal_layout
from subgoal.training import steps
from subgoal.training.driver import Budget
from subgoal.training.keys import key_for
from subgoal.training.learning import MetricSums, learn, no_metrics, waits_for_episodes
from subgoal.training.seed_axis import SeedAxis
from subgoal.training.state import State, params_of, zero_action
from subgoal.training.steps import EpisodeEnds, EvaluationMode, Observed

_LOG_SLACK = 512


class Log(NamedTuple):
    """What happened during a chunk."""

    ended: Int[Array, ""]
    """How many episodes."""
    steps: Int[Array, " capacity"]
    rows: Float[Array, "capacity columns"]
    faults: Bool[Array, "envs sources"]
    metrics: MetricSums

    def extend(self, ends: EpisodeEnds, counts: Int[Array, " time"], faults: Array) -> "Log":
        over = ends.over.ravel()
        slots = jnp.where(over, self.ended + jnp.cumsum(over) - 1, len(self.steps))
        return self._replace(
            ended=self.ended + over.sum(),
            steps=self.steps.at[slots].set(counts.repeat(ends.over.shape[1]), mode="drop"),
            rows=self.rows.at[slots].set(ends.rows.reshape(len(over), -1), mode="drop"),
            faults=self.faults | faults.any(axis=0),
        )


Loop = tuple[State, Log]


def train_chunk(
    seeds: SeedAxis, agent: AgentSpec, state: State, budget: Budget, ticks: int
) -> Loop:
    """Train for `ticks`, or until a seed's budget is spent, its log is full, or it meets NaN."""
    capacity, signals = agent.envs * agent.period + _LOG_SLACK, signal_layout(agent.task)["mask"]
    rows = jnp.zeros((capacity, len(columns(agent.task))))
    faults = jnp.zeros((agent.envs, len(agent.task.parts) + signals.stop), bool)
    empty = Log(jnp.int32(0), jnp.zeros(capacity, int), rows, faults, no_metrics(agent))
    last_tick = state.experience.progress.ticks + ticks

    def unfinished(loop: Loop) -> Array:
        progress, log = loop[0].experience.progress, loop[1]
        funded = (progress.steps < budget.steps) & (progress.episodes < budget.episodes)
        room = (progress.ticks < last_tick) & (log.ended <= _LOG_SLACK)
        return jnp.all(funded & room) & ~log.faults.any()

    cycle = seeds.map(partial(_cycle, agent))
    return jax.lax.while_loop(unfinished, cycle, (state, seeds.repeat(empty)))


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
        envs, observed = _step(agent, envs, action, experience.carry)
        experience, action, ends = steps.act_to_train(
            agent, params_of(levels), experience, observed
        )
        return [experience, (envs, action)], (ends, experience.progress.steps, envs.faults())

    (experience, envs), happened = jax.lax.scan(tick, moving, length=agent.period)
    levels, metrics = learn(agent, levels, experience, log.metrics, episodic=False)
    return State(levels, experience, envs), log.extend(*happened)._replace(metrics=metrics)


def play_batch(
    seeds: SeedAxis, mode: EvaluationMode, agent: AgentSpec, envs: JaxBatch, given: Any, number: int
) -> Float[Array, "... episodes columns"]:
    """One episode in each of `envs`, which have not begun. Each seed is `given` as its networks
    and its stream."""
    count = len(envs.worlds.moves)

    def play(networks: Networks, stream: Array) -> Array:
        for_envs, for_acting = jax.random.split(key_for("evaluation", stream, number))

        def tick(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            ticks, envs, action, carry, (over, rows) = loop
            envs, observed = _step(agent, envs, action._replace(wait=action.wait | over), carry)
            key = jax.random.fold_in(for_acting, ticks)
            carry, action, ends = steps.act_to_evaluate(agent, networks, mode, observed, key)
            so_far = over | ends.over, jnp.where(over[:, None], rows, ends.rows)
            return ticks + 1, envs, action, carry, so_far

        action, carry = zeros_like((zero_action(agent), zero_carry(agent, networks)), count)
        nothing = jnp.zeros(count, bool), jnp.zeros((count, len(columns(agent.task))))
        start = (0, envs.seeded(for_envs), action, carry, nothing)
        return jax.lax.while_loop(lambda loop: ~loop[-1][0].all(), tick, start)[-1][1]

    return seeds.map(play)(*given)


def _step(agent: AgentSpec, envs: JaxBatch, action: Action, carry: Carry) -> tuple[Any, Observed]:
    """Step and observe. Between a script's moves there is nothing to decide, so it skips ahead."""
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
