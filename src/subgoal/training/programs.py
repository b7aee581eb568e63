"""The compiled driver's two programs: a chunk of training, and a wave of evaluation."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from subgoal.agents.act import Command, Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import columns
from subgoal.networks.zeros import widen
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget
from subgoal.training.side_by_side import SideBySide
from subgoal.training.state import Experience, State, key_for, reset_command
from subgoal.training.steps import (
    Endings,
    EvaluationMode,
    act_and_remember,
    act_to_evaluate,
    current_dials,
    learn,
)
from subgoal.training.world import Simulator, World

WAVE = 100
"""Episodes that are evaluated together."""
_LOG_SLACK = 512


class Log(NamedTuple):
    """The episodes that ended during a chunk."""

    ended: Int[Array, ""]
    steps: Int[Array, " capacity"]
    rows: Float[Array, "capacity columns"]
    faults: Bool[Array, "envs sources"]
    """What each environment has given that is unusable."""

    def extend(self, endings: Endings, faults: Array) -> "Log":
        over = endings.over.ravel()
        slots = jnp.where(over, self.ended + jnp.cumsum(over) - 1, len(self.steps))
        return Log(
            self.ended + over.sum(),
            self.steps.at[slots].set(endings.steps.ravel(), mode="drop"),
            self.rows.at[slots].set(endings.rows.reshape(len(over), -1), mode="drop"),
            self.faults | faults,
        )


Loop = tuple[State, Log]


def train_chunk(
    task: Task, together: SideBySide, agent: Agent, state: State, budget: Budget, ticks: int
) -> Loop:
    """Train for `ticks`, or until a seed's budget is spent, its log is full, or it meets NaN."""
    simulator, capacity = Simulator(task, agent), agent.envs * agent.period + _LOG_SLACK
    rows = jnp.zeros((capacity, len(columns(agent.spec))))
    sources = len(agent.spec.parts) + state.worlds.sensed.signals.shape[-1]
    empty = Log(
        jnp.int32(0), jnp.zeros(capacity, int), rows, jnp.zeros((agent.envs, sources), bool)
    )
    last_tick = state.experience.progress.ticks + ticks

    def unfinished(loop: Loop) -> Array:
        progress, log = loop[0].experience.progress, loop[1]
        funded = (progress.steps < budget.steps) & (progress.episodes < budget.episodes)
        room = (progress.ticks < last_tick) & (log.ended <= _LOG_SLACK)
        return jnp.all(funded & room) & ~log.faults.any()

    cycle = together.map(partial(_cycle, simulator))
    return jax.lax.while_loop(unfinished, cycle, (state, together.repeat(empty)))


def _cycle(simulator: Simulator, loop: Loop) -> Loop:
    """A period; or, for a learner that waits for it, periods up to an episode's end."""
    agent, period, before = simulator.agent, partial(_period, simulator), loop[1].ended
    if not any(level.learns and level.learner.episodic for level in agent.levels):
        return period(loop)
    state, log = jax.lax.while_loop(lambda loop: loop[1].ended == before, period, loop)
    learning = learn(agent, state.learning, state.experience, lambda which: which.episodic)
    return state._replace(learning=learning), log


def _period(simulator: Simulator, loop: Loop) -> Loop:
    agent, (state, log) = simulator.agent, loop

    def tick(moving: tuple[Experience, World], _: None) -> tuple[Any, tuple[Endings, Array]]:
        experience, worlds = moving
        seed, progress, carry, command, _rings = experience
        key, dials = key_for("environment", seed, progress.ticks), current_dials(agent, experience)
        worlds, carry, coasted = _obey(simulator, dials, worlds, carry, command, key)
        progress = progress._replace(steps=progress.steps + coasted.sum())
        experience = experience._replace(carry=carry, progress=progress)
        experience, endings = act_and_remember(agent, state.networks, experience, worlds.sensed)
        return (experience, worlds), (endings, simulator.faults(worlds))

    start = (state.experience, state.worlds)
    (experience, worlds), (endings, faults) = jax.lax.scan(tick, start, length=agent.period)
    learning = learn(agent, state.learning, experience, lambda which: not which.episodic)
    return State(learning, experience, worlds), log.extend(endings, faults.any(axis=0))


def play_wave(
    task: Task,
    together: SideBySide,
    mode: EvaluationMode,
    agent: Agent,
    networks: Networks,
    seed: Array,
    wave: int,
) -> Float[Array, "... episodes columns"]:
    """One episode in each of a batch of environments."""
    simulator, dials = Simulator(task, agent), Dials((0.0,) * len(networks))

    def play(networks: Networks, seed: Array) -> Array:
        key = key_for("evaluation", seed, wave)

        def tick(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            ticks, (worlds, carry, command), rows, finished = loop
            for_worlds, for_acting = jax.random.split(jax.random.fold_in(key, ticks))
            worlds, carry, _ = _obey(simulator, dials, worlds, carry, command, for_worlds)
            carry, command, latest = act_to_evaluate(
                agent, networks, carry, worlds.sensed, for_acting, mode
            )
            rows = jnp.where(finished[:, None], rows, latest)
            return ticks + 1, (worlds, carry, command), rows, finished | ~command.playing

        one = (simulator.shapes(), fresh_carry(agent), reset_command(agent))
        playing = jax.tree.map(jnp.zeros_like, widen(one, WAVE))
        start = (0, playing, jnp.zeros((WAVE, len(columns(agent.spec)))), jnp.zeros(WAVE, bool))
        return jax.lax.while_loop(lambda loop: ~loop[-1].all(), tick, start)[2]

    return together.map(play)(networks, seed)


def _obey(
    simulator: Simulator,
    dials: Dials,
    worlds: World,
    carry: Carry,
    command: Command,
    key: PRNGKeyArray,
) -> tuple[World, Carry, Array]:
    keys = jax.random.split(key, len(worlds.moves))
    return jax.vmap(partial(simulator.obey, dials))(worlds, carry, command, keys)
