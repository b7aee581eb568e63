"""Feeds `act` a script of time steps."""

import jax
import numpy as np
from probes import batch_of, randomised

from subgoal.agents.act import act
from subgoal.agents.carry import observe, zero_carry
from subgoal.agents.timestep import TimeStep
from subgoal.learners.spec import Progress
from subgoal.training.state import new_train_states, params_of

EARLY = Progress(0, 0, 1.0, 0)


def step(
    cell=0, reward=0, reached=(), failed=(), unavailable=(), terminated=False, truncated=False
):
    return cell, reward, (reached, failed, unavailable), terminated, truncated


@jax.jit
def _observe_and_act(agent, networks, carry, timestep, orders):
    def overrule(height, carry, _):
        done = carry.statistics.times_reached(agent.levels[height].spec.choices)
        return orders[height - 1].at[done].get(mode="clip")

    carry = observe(agent, carry, timestep)
    return act(agent, networks, carry, timestep, None, overrule=overrule if orders else None)


def play(agent, steps, orders):
    """Each step's decision, and the carry after it."""
    networks, goals = randomised(params_of(new_train_states(agent, 0))), agent.own_goal + 1
    carry, played, first, moved = zero_carry(agent, networks), [], True, False
    for cell, reward, tests, *ends in steps:
        reached, failed, unavailable = (np.isin(range(goals), each) for each in tests)
        flags, nothing = np.array([first, moved, *ends, False]), np.zeros(goals, np.float32)
        timestep = TimeStep(
            (np.int32(cell),),
            *flags,
            np.float32([reward]),
            reached,
            failed,
            ~unavailable,
            nothing,
            None,
        )
        carry, decision = jax.device_get(
            _observe_and_act(agent, networks, carry, timestep, [*np.int32(orders)])
        )
        first, moved = decision.last, not (decision.last or carry.action.wait)
        played.append((decision, carry))
    return [decision for decision, _ in played], [carry for _, carry in played]


def learned(agent, decisions, height, progress=EARLY):
    """The rewards, discounts and loss mask of a level's steps, each by step and goal."""
    written = [each.transitions[height] for each in decisions if each.written[height]]
    level = agent.levels[height]
    batch = batch_of(level, jax.tree.map(lambda *each: np.stack(each)[:, None], *written))
    batch, _ = level.reward.pay(batch, progress)
    return [np.asarray(each[:, 0]) for each in (batch.reward, batch.discount, batch.loss_mask)]
