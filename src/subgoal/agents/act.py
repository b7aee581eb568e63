"""One step of an agent in one environment. Training, evaluation and `Policy` all call this."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.agents import options
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending, Tally
from subgoal.agents.turn import Moment, remember_frames, take_turn
from subgoal.learners.experience import Row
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
    slots: tuple[Int[Array, ""], ...]
    """Which of its goals each level now pursues."""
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
    orders: Sequence[Int[Array, " order"]] = (),
) -> tuple[Carry, Decision]:
    """Take in the last move's result, close the options that ended, and choose from the top down.

    With no `noise` every choice is greedy. `orders` are for the levels above the controller, from
    the lowest. Their entries, unless negative, replace its choices: each until it is reached, and
    the last for ever. When the episode is over, the carry that comes back is fresh.
    """
    carry, moment = _take_stock(agent, carry, percept, dials)
    imposed = {
        height: order.at[carry.tally.times_reached(agent.levels[height - 1].goals)].get(mode="clip")
        for height, order in enumerate(orders, 1)
    }
    rows: list[Row | None] = [None] * len(networks)
    writes = [moment.over | asked for asked in (~moment.over, *moment.new_option[:-1])]
    for height in reversed(range(len(networks))):
        if height == 0 and agent.choice_limit:
            writes[0] = moment.over | ~percept.reached[options.pursued(agent, carry, 0)]
        if (network := networks[height]) is not None:
            carry = carry.with_level(height, remember_frames(carry, height, percept))
            chosen, rows[height] = take_turn(
                agent, height, network, carry, moment, noise, imposed.get(height)
            )
            carry = carry.with_level(height, select(writes[height], chosen, carry.levels[height]))

    playing, goal = ~moment.over, options.pursued(agent, carry, 0)
    command = Command(playing, playing & writes[0], goal, carry.levels[0].choice)
    slots = tuple(options.slot(carry, height) for height in range(len(networks)))
    decision = Decision(command, tuple(rows), tuple(writes), slots, moment.endings, carry.tally)
    choices = carry.choices + moment.new_option[0]
    carry = carry._replace(started=playing, moved=command.moves, choices=choices)
    return select(playing, carry, jax.tree.map(jnp.zeros_like, carry)), decision


def _take_stock(agent: Agent, carry: Carry, percept: Percept, dials: Dials) -> tuple[Carry, Moment]:
    carry = select(carry.moved, options.credit(agent, carry, percept, dials), carry)
    endings = options.endings(agent, carry, percept)
    tally = carry.tally._replace(held=percept.reached)
    for height, ending in enumerate(endings):
        tally = tally.count_ending(options.counted(agent, carry, height), ending)
    fresh = ~carry.started
    new_option = (*(fresh | (ending != Ending.OPEN.value) for ending in endings), fresh)
    spent = new_option[0] & (carry.choices >= (agent.choice_limit or np.inf))
    over = percept.terminated | percept.truncated | spent
    moment = Moment(percept, dials, tuple(endings), new_option, spent, over)
    return carry._replace(met=carry.met | percept.reached, tally=tally), moment


def select(condition: Array, if_true: PyTree, if_false: PyTree) -> PyTree:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)
