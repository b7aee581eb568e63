"""One step of an agent in one environment. Training, evaluation and `Policy` all call this."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.agents import options
from subgoal.agents.agent import Agent, Level
from subgoal.agents.carry import Carry, LevelCarry, no_earnings
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending, Tally
from subgoal.learners.experience import Row
from subgoal.networks.distributions import RULED_OUT, restrict
from subgoal.networks.encoder import Inputs
from subgoal.networks.memory import output_size
from subgoal.networks.network import Network

Networks = tuple[Network | None, ...]


class Command(NamedTuple):
    """What the environment is to do next. All zeros asks for a reset."""

    playing: Bool[Array, ""]
    moves: Bool[Array, ""]
    """False after a choice that spends budget without moving."""
    goal: Int[Array, ""]
    """The controller's goal. If that is scripted, its script replaces `choice`."""
    choice: Array


class Decision(NamedTuple):
    command: Command
    rows: tuple[Row | None, ...]
    writes: tuple[Bool[Array, ""], ...]
    """Whether each level's row counts."""
    endings: tuple[Int[Array, ""], ...]
    tally: Tally
    """The episode so far."""


def act(
    agent: Agent,
    networks: Networks,
    carry: Carry,
    percept: Percept,
    dials: Dials,
    noise: Float[Array, " noise"] | None = None,
    order: Int[Array, " order"] | None = None,
) -> tuple[Carry, Decision]:
    """Take in the last move's result, close the options that ended, and choose from the top down.

    With no `noise` every choice is greedy. The entries of `order`, unless negative, replace the
    meta-controller's choices: each until it is reached, and the last for ever. When the episode is
    over, the carry that comes back is fresh.
    """
    fresh = ~carry.started
    carry = select(carry.moved, options.credit(agent, carry, percept, dials), carry)
    endings = options.endings(agent, carry, percept)
    tally = carry.tally._replace(held=percept.reached)
    for height, ending in enumerate(endings):
        tally = tally.count_ending(options.pursued(agent, carry, height), ending)
    carry = carry._replace(met=carry.met | percept.reached, tally=tally)

    new_option = [fresh | (ending != Ending.OPEN.value) for ending in endings] + [fresh]
    spent = new_option[0] & (carry.choices >= (agent.choice_limit or np.inf))
    over = percept.terminated | percept.truncated | spent
    noises = _share(agent, noise)

    rows: list[Row | None] = []
    writes: list[Array] = []
    for height in reversed(range(len(agent.levels))):
        level, held = agent.levels[height], carry.levels[height]
        goal = options.pursued(agent, carry, height)
        idle = percept.reached[goal] & (agent.choice_limit is not None)
        writes.insert(0, over | (new_option[height - 1] if height else ~idle))
        if (network := networks[height]) is None:
            rows.insert(0, None)
            continue

        held = _remember_frames(level, held, percept, fresh, carry.moved)
        inputs = _inputs(agent, height, carry, held, percept, endings)
        by_option = height == 0 and level.settings.clear == "option"
        first = (new_option[height] if by_option else fresh) & ~over
        before = jnp.where(first, 0, held.memory)
        memory, hidden = network.step(before, inputs)
        available = options.offered(agent, carry, percept, height) if height else percept.allowed
        is_pursued = goal == np.array(level.goals)
        preferences = network.preferences(hidden)[is_pursued.argmax()]
        choice, log_probability = _choose(
            level, preferences, available, dials.epsilons[height], noises[height]
        )
        if height == 1 and order is not None:
            imposed = order[jnp.minimum(tally.goals_reached, len(order) - 1)]
            choice = jnp.where(imposed < 0, choice, imposed)

        chose = ~over & ~(jnp.array(agent.scripted)[goal] & (height == 0))
        unmet = ~(percept.reached | percept.failed)[np.array(level.goals)]
        all_goals = level.settings.all_goals and level.settings.learner in ("ppo", "q")
        # The limit on choices is part of the task, so its return is not bootstrapped past it.
        cut_off = spent & (np.array(level.goals) == agent.own_goal)
        row = Row(
            inputs=inputs,
            memory=before if level.keeps_memories else None,
            first=first,
            last=over,
            age=carry.tally.length.astype(int),
            reward=held.earnings.reward,
            discount=options.discounts(level, held.earnings) * ~cut_off,
            teaches=chose & (is_pursued | (unmet & all_goals)),
            available=available,
            choice=choice,
            log_probability=log_probability,
        )
        rows.insert(0, row)
        chosen = LevelCarry(memory, held.frames, choice, chose, no_earnings(level))
        if height and agent.goals.own_goal:
            chosen = chosen._replace(
                earnings=options.opening(agent, level, dials, choice, available)
            )
        updated = (
            *carry.levels[:height],
            select(writes[0], chosen, held),
            *carry.levels[height + 1 :],
        )
        carry = carry._replace(levels=updated)

    command = Command(~over, writes[0] & ~over, goal, carry.levels[0].choice)
    carry = carry._replace(
        started=~over, moved=command.moves, choices=carry.choices + new_option[0]
    )
    decision = Decision(command, tuple(rows), tuple(writes), tuple(endings), carry.tally)
    return jax.tree.map(lambda leaf: jnp.where(over, jnp.zeros_like(leaf), leaf), carry), decision


def select(condition: Array, if_true: PyTree, if_false: PyTree) -> PyTree:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def _share(agent: Agent, noise: Array | None) -> list[Array] | list[None]:
    if noise is None:
        return [None] * len(agent.levels)
    return jnp.split(noise, np.cumsum(agent.noise_widths)[:-1])


def _remember_frames(
    level: Level, held: LevelCarry, percept: Percept, fresh: Array, moved: Array
) -> LevelCarry:
    """An episode starts with its first frame repeated."""
    frames = tuple(
        jnp.where(fresh, part, jnp.where(moved, jnp.concatenate([stack[1:], part[None]]), stack))
        for stack, part in zip(held.frames, percept.parts, strict=False)
    )
    return held._replace(frames=frames)


def _inputs(
    agent: Agent,
    height: int,
    carry: Carry,
    held: LevelCarry,
    percept: Percept,
    endings: list[Array],
) -> Inputs:
    level = agent.levels[height]
    sees, context = level.settings.sees, [jnp.zeros(0)]
    if "choice" in sees:
        context.append(level.distribution.embed(held.choice) * held.chose)
    if "choice" in sees and height:
        context.append(jnp.atleast_1d(endings[height - 1] == Ending.REACHED.value))
    if "goals" in sees:
        context += [percept.reached[:-1], percept.available[:-1]]
    if "memory below" in sees and height:
        # The level below has not stepped yet: this is its output at its last action.
        context.append(
            carry.levels[height - 1].memory[: output_size(agent.levels[height - 1].settings)]
        )
    frames = held.frames or tuple(part[None] for part in percept.parts[: len(level.parts)])
    return Inputs(frames, jnp.concatenate(context))


def _choose(
    level: Level,
    preferences: Array,
    available: Array | None,
    epsilon: Array | float,
    noise: Array | None,
) -> tuple[Array, Array]:
    """A choice, and its log-probability."""
    distribution = level.distribution
    if noise is None:
        return distribution.mode(restrict(preferences, available)), jnp.zeros(())
    if not level.learner.samples:
        preferences = restrict(preferences, available)
        preferences = jnp.where(preferences == preferences.max(), 0, RULED_OUT)
    logits = restrict(jnp.where(noise[0] < epsilon, 0, preferences), available)
    choice = distribution.sample(logits, noise[1:])
    return choice, distribution.log_probability(logits, choice)
