"""The steps that both drivers take: act and remember, learn, and play without learning."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from subgoal.agents.act import Command, Decision, Networks, act
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry
from subgoal.agents.percept import Percept, Sensed, perceive
from subgoal.agents.schedule import Dials, dials_at
from subgoal.learners.learner import Learner, Learning
from subgoal.training.state import Experience, key_for


class Endings(NamedTuple):
    """The episodes that one step of the batch ended."""

    over: Bool[Array, " envs"]
    steps: Int[Array, " envs"]
    """The seed's moves so far."""
    rows: Float[Array, "envs columns"]


class EvaluationMode(NamedTuple):
    """How an evaluation plays."""

    sample: bool = False
    order: tuple[int, ...] = ()
    """Goals to pursue in turn, in place of the meta-controller's choices."""


def current_dials(agent: Agent, experience: Experience) -> Dials:
    rows = [ring and ring.written.sum() for ring in experience.rings]
    return dials_at(agent, experience.progress, rows)


def act_and_remember(
    agent: Agent, networks: Networks, experience: Experience, sensed: Sensed
) -> tuple[Experience, Endings]:
    progress, moved = experience.progress, experience.carry.moved
    key = key_for("acting", experience.seed, progress.ticks)
    dials = current_dials(agent, experience)
    percept = _perceive_batch(agent, sensed)
    carry, decision, rows = _act_on_batch(agent, networks, experience.carry, percept, dials, key)
    tally, counted = decision.tally, np.arange(agent.envs) < agent.from_start
    over = ~decision.command.playing & counted
    went_well = tally.rewarded | (tally.costly & percept.terminated)
    progress = progress.after(moved, over, went_well, percept.rewards[:, 0])
    rings = tuple(
        ring and row and ring.append(row, writes)
        for ring, row, writes in zip(experience.rings, decision.rows, decision.writes, strict=True)
    )
    experience = Experience(experience.seed, progress, carry, decision.command, rings)
    return experience, Endings(over, jnp.full(len(over), progress.steps), rows)


def act_to_evaluate(
    agent: Agent,
    networks: Networks,
    carry: Carry,
    sensed: Sensed,
    key: PRNGKeyArray,
    mode: EvaluationMode,
) -> tuple[Carry, Command, Float[Array, "envs columns"]]:
    dials, orders = Dials((0.0,) * len(networks)), [jnp.array(mode.order)] if mode.order else []
    noise_key, percept = key if mode.sample else None, _perceive_batch(agent, sensed)
    carry, decision, rows = _act_on_batch(agent, networks, carry, percept, dials, noise_key, orders)
    return carry, decision.command, rows


def _perceive_batch(agent: Agent, sensed: Sensed) -> Percept:
    return jax.vmap(lambda one: perceive(agent.spec, one))(sensed)


def _act_on_batch(
    agent: Agent,
    networks: Networks,
    carry: Carry,
    percept: Percept,
    dials: Dials,
    key: PRNGKeyArray | None,
    orders: Sequence[Array] = (),
) -> tuple[Carry, Decision, Array]:
    def one(carry: Carry, percept: Percept, noise: Array | None) -> tuple[Carry, Decision, Array]:
        carry, decision = act(agent, networks, carry, percept, dials, noise, orders)
        return carry, decision, decision.tally.as_row(percept.success)

    shape = (len(percept.rewards), sum(agent.noise_widths))
    noise = None if key is None else jax.random.uniform(key, shape, minval=1e-12)
    return jax.vmap(one)(carry, percept, noise)


def learn(
    agent: Agent,
    learning: tuple[Learning | None, ...],
    experience: Experience,
    among: Callable[[Learner], bool] = lambda _: True,
) -> tuple[Learning | None, ...]:
    """Each level's learner makes the updates that are due."""
    key = key_for("learning", experience.seed, experience.progress.ticks)
    updated = list(learning)
    for height, (level, own, ring) in enumerate(zip(agent.levels, learning, experience.rings)):  # noqa: B905
        if own and ring and level.trains and among(level.learner):
            updated[height] = level.learner.learn(own, ring, key)
    return tuple(updated)
