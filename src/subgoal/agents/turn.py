"""One level's part in `act`: look, remember, choose, and write the row to learn from."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from subgoal.agents import options
from subgoal.agents.agent import Agent, Level
from subgoal.agents.carry import Carry, LevelCarry, no_earnings
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.learners.experience import Row
from subgoal.networks.distributions import RULED_OUT, restrict
from subgoal.networks.encoder import Inputs
from subgoal.networks.memory import output_size
from subgoal.networks.network import Network


class Moment(NamedTuple):
    """How things stand before any level chooses."""

    percept: Percept
    dials: Dials
    endings: tuple[Int[Array, ""], ...]
    """Of the option of each level below the top."""
    new_option: tuple[Bool[Array, ""], ...]
    """Whether each level gets a new goal now. The top gets its own once, at the start."""
    spent: Bool[Array, ""]
    """The task's limit on goal choices has been reached."""
    over: Bool[Array, ""]


def take_turn(
    agent: Agent,
    height: int,
    network: Network,
    carry: Carry,
    moment: Moment,
    noise: Array | None,
    imposed: Int[Array, ""] | None,
) -> tuple[LevelCarry, Row]:
    """What the level would carry on with, and write, if it chose now."""
    level, held, percept = agent.levels[height], carry.levels[height], moment.percept
    goals, goal = np.array(level.goals), options.pursued(agent, carry, height)
    by_option = height == 0 and level.settings.clear == "option"
    first = moment.new_option[0 if by_option else -1] & ~moment.over
    first |= level.settings.forgets
    before, inputs = jnp.where(first, 0, held.memory), _inputs(agent, height, carry, moment)
    memory, hidden = network.step(before, inputs)

    offers = options.offered(agent, carry, percept, height) if height else _allowed(percept)
    slot = options.slot(carry, height)
    preferences = network.preferences(hidden)[slot]
    available = None if offers is None else offers[slot if height else 0]
    if noise is None:
        choice, log_probability = (
            level.distribution.mode(restrict(preferences, available)),
            jnp.zeros(()),
        )
    else:
        own_noise = jnp.split(noise, np.cumsum(agent.noise_widths))[height]
        epsilon = moment.dials.epsilons[height]
        choice, log_probability = _explore(level, preferences, available, epsilon, own_noise)
    if imposed is not None:
        choice = jnp.where(imposed < 0, choice, imposed)

    chose = ~moment.over & ~(jnp.array(agent.scripted)[goal] & (height == 0))
    unmet = ~(percept.reached | percept.failed)[goals]
    if height and offers is not None:
        unmet &= offers[:, choice]
    # The limit on choices is part of the task, so its return is not bootstrapped past it.
    cut_off = moment.spent & (goals == agent.own_goal)
    row = Row(
        inputs=inputs,
        memory=before if level.keeps_memories else None,
        first=first,
        last=moment.over,
        age=carry.tally.length.astype(int),
        reward=held.earnings.reward,
        discount=options.discounts(level, held.earnings) * ~cut_off,
        teaches=chose & ((goals == goal) | (unmet & level.learner.learns_all_goals)),
        available=offers,
        choice=choice,
        log_probability=log_probability,
    )
    earnings = no_earnings(level)
    if height and available is not None and agent.goals.own_goal:
        met = carry.met[np.array(agent.levels[height - 1].goals)]
        earnings = options.opening(level, moment.dials, choice, available, met)
    return LevelCarry(memory, held.frames, choice, chose, earnings), row


def _allowed(percept: Percept) -> Bool[Array, "1 actions"] | None:
    return None if percept.allowed is None else percept.allowed[None]


def remember_frames(carry: Carry, height: int, percept: Percept) -> LevelCarry:
    """Add the newest frame after each move. An episode starts with its first frame repeated."""

    def push(stack: Array, frame: Array) -> Array:
        pushed = jnp.where(carry.moved, jnp.concatenate([stack[1:], frame[None]]), stack)
        return jnp.where(carry.started, pushed, frame)

    held = carry.levels[height]
    return held._replace(frames=tuple(map(push, held.frames, percept.parts)))


def _inputs(agent: Agent, height: int, carry: Carry, moment: Moment) -> Inputs:
    level, held, percept = agent.levels[height], carry.levels[height], moment.percept
    sees, context, recalls = level.settings.sees, [jnp.zeros(0)], not level.settings.forgets
    if "choice" in sees:
        context.append(level.distribution.embed(held.choice) * (held.chose & recalls))
    if "choice" in sees and height:
        reached = moment.endings[height - 1] == Ending.REACHED.value
        context.append(jnp.atleast_1d(reached & recalls))
    if "goals" in sees:
        context += [percept.reached[:-1], percept.available[:-1]]
    if "memory below" in sees and height:
        # The level below has yet to take its turn, so this is its output at its last action.
        below = agent.levels[height - 1].settings
        context.append(carry.levels[height - 1].memory[: output_size(below)] * recalls)
    frames = held.frames or tuple(part[None] for part in percept.parts[: len(level.parts)])
    return Inputs(frames, jnp.concatenate(context))


def _explore(
    level: Level, preferences: Array, available: Array | None, epsilon: Array | float, noise: Array
) -> tuple[Array, Array]:
    """A choice, uniform with probability `epsilon`, and its log-probability."""
    if not level.learner.samples:
        preferences = restrict(preferences, available)
        preferences = jnp.where(preferences == preferences.max(), 0, RULED_OUT)
    logits = restrict(jnp.where(noise[0] < epsilon, 0, preferences), available)
    choice = level.distribution.sample(logits, noise[1:])
    return choice, level.distribution.log_probability(logits, choice)
