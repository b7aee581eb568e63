"""The steps that both drivers take with a batch: observe, then act to train or to evaluate."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from subgoal.agents.act import Decision, act
from subgoal.agents.carry import Carry, observe
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import Action, Readings, TimeStep, unpack
from subgoal.training.keys import key_for
from subgoal.training.state import Experience


class EpisodeEnds(NamedTuple):
    """The episodes that one step of the batch ended."""

    over: Bool[Array, " envs"]
    rows: Float[Array, "envs columns"]


class EvaluationMode(NamedTuple):
    sample: bool = False
    order: tuple[int, ...] = ()
    """Goals to pursue in turn, in place of the meta-controller's choices."""


def observe_batch(agent: AgentSpec, carry: Carry, readings: Readings) -> tuple[Carry, TimeStep]:
    timestep = unpack(agent.task, readings)
    return jax.vmap(partial(observe, agent))(carry, timestep), timestep


def act_to_train(
    agent: AgentSpec,
    networks: Networks,
    experience: Experience,
    carry: Carry,
    timestep: TimeStep,
    moves: Int[Array, " envs"],
) -> tuple[Experience, Action, EpisodeEnds]:
    """`carry` has observed `timestep`, and `moves` have been made since the last call."""
    seed, progress, buffers, _ = experience
    each_level = [experience.progress_of(agent, height) for height in range(len(networks))]
    carry, decision = jax.vmap(
        lambda carry, timestep, noise: act(agent, carry, timestep, networks, noise, each_level)
    )(carry, timestep, _noise(agent, timestep, key_for("acting", seed, progress.ticks)))
    written: Any = zip(buffers, decision.transitions, decision.written, strict=True)
    buffers = tuple(None if buffer is None else buffer.append(*new) for buffer, *new in written)
    over, counts = decision.last & (np.arange(agent.envs) < agent.from_start), carry.statistics
    went_well = counts.rewarded | (counts.costly & timestep.terminated)
    progress = progress.after(moves, over, went_well, timestep.rewards[:, 0])
    reward = agent.levels[0].reward
    rows = _rows(carry, timestep, reward.cost_toward_goals(reward.schedules(progress)))
    return Experience(seed, progress, buffers, carry), decision.action, EpisodeEnds(over, rows)


def act_to_evaluate(
    agent: AgentSpec,
    networks: Networks,
    carry: Carry,
    timestep: TimeStep,
    key: PRNGKeyArray,
    mode: EvaluationMode,
) -> tuple[Carry, Action, EpisodeEnds]:
    def one(carry: Carry, timestep: TimeStep, noise: Array | None) -> tuple[Carry, Decision]:
        return act(
            agent,
            carry,
            timestep,
            networks,
            noise,
            (),
            [jnp.array(mode.order)] if mode.order else [],
        )

    carry, decision = jax.vmap(one)(
        carry, timestep, _noise(agent, timestep, key) if mode.sample else None
    )
    return carry, decision.action, EpisodeEnds(decision.last, _rows(carry, timestep, 1))


def _noise(agent: AgentSpec, timestep: TimeStep, key: PRNGKeyArray) -> Array:
    return jax.random.uniform(key, (len(timestep.first), sum(agent.noise_widths)), minval=1e-12)


def _rows(carry: Carry, timestep: TimeStep, cost: Array | float) -> Array:
    return jax.vmap(lambda counts, success: counts.as_row(success, cost))(
        carry.statistics, timestep.success
    )
