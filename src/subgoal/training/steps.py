"""The steps that both drivers take with a batch: observe, then act to train or to evaluate."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.act import act
from subgoal.agents.carry import Carry, observe
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import Readings, TimeStep, unpack
from subgoal.training.keys import key_for
from subgoal.training.state import Experience
from subgoal.training.waiting import moves_served


class Observed(NamedTuple):
    """A batch that is ready to act."""

    carry: Carry
    timestep: TimeStep
    moves: Int[Array, " envs"]
    """Made since it last acted."""


class EpisodeEnds(NamedTuple):
    over: Bool[Array, " envs"]
    rows: Float[Array, "envs columns"]


class EvaluationMode(NamedTuple):
    sample: bool = False
    order: tuple[int, ...] = ()
    """Goals to pursue in turn, in place of the meta-controller's choices."""


def observe_batch(agent: AgentSpec, carry: Carry, readings: Readings) -> Observed:
    timestep = unpack(agent.task, readings)
    return Observed(jax.vmap(partial(observe, agent))(carry, timestep), timestep, timestep.moved)


def act_to_train(
    agent: AgentSpec, networks: Networks, experience: Experience, observed: Observed
) -> tuple[Experience, EpisodeEnds]:
    (seed, progress, buffers, _), (carry, timestep, moves) = experience, observed
    noise = _noise(agent, observed, key_for("acting", seed, progress.ticks))
    each_level = [experience.progress_of(agent, height) for height in range(len(networks))]
    act_once = partial(act, agent, networks, progress=each_level)
    carry, decision = jax.vmap(act_once)(carry, timestep, noise)

    written: Any = zip(buffers, decision.transitions, decision.written, strict=True)
    buffers = tuple(None if buffer is None else buffer.append(*new) for buffer, *new in written)
    over, counts = decision.last & (np.arange(agent.envs) < agent.from_start), carry.statistics
    progress = progress.after(moves, over, timestep.terminated, timestep.rewards)
    if progress.served is not None:
        served = jax.vmap(partial(moves_served, agent))(observed.carry).sum(axis=0)
        progress = progress._replace(served=progress.served + served)
    if progress.averages:
        progress = progress._replace(averages=progress.averages.with_returns(counts.returns))
    if progress.repertoire and timestep.achieved:
        progress = progress._replace(
            repertoire=progress.repertoire.after(agent.task, timestep.achieved)
        )
    rows = counts.as_rows(timestep.success, agent.levels[0].reward.cost_toward_goals(progress))
    return Experience(seed, progress, buffers, carry), EpisodeEnds(over, rows)


def act_to_evaluate(
    agent: AgentSpec, networks: Networks, mode: EvaluationMode, observed: Observed, key: Array
) -> tuple[Carry, EpisodeEnds]:
    noise = _noise(agent, observed, key) if mode.sample else None
    overrule = partial(in_order, agent, jnp.array(mode.order)) if mode.order else None
    act_once = partial(act, agent, networks, overrule=overrule)
    carry, decision = jax.vmap(act_once)(observed.carry, observed.timestep, noise)
    rows = carry.statistics.as_rows(observed.timestep.success, cost_toward_goals=1)
    return carry, EpisodeEnds(decision.last, rows)


def in_order(agent: AgentSpec, order: Array, height: int, carry: Carry, choice: Array) -> Array:
    """The controller gets each goal of the `order` until it is reached, and the last for ever."""
    done = carry.statistics.times_reached(agent.levels[0].spec.goals)
    return order.at[done].get(mode="clip") if height == 1 else choice


def _noise(agent: AgentSpec, observed: Observed, key: Array) -> Array:
    return jax.random.uniform(key, (len(observed.moves), sum(agent.noise_widths)), minval=1e-12)
