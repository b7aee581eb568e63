"""The rules of options: what a move earns, when an option ends, and what is offered next."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.agent import Agent, Level
from subgoal.agents.carry import Carry, Earnings, no_earnings
from subgoal.agents.percept import Percept
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.networks.zeros import zeros

_NEVER = np.iinfo(np.int32).max
_GOING_BACK = 0.2
"""As a share of the bonus."""
_LONGER_PER_LEVEL = 4


def slot(carry: Carry, height: int) -> Int[Array, ""]:
    """Which of its own goals the level at `height` pursues. The top has only one."""
    return zeros("int32") if height + 1 == len(carry.levels) else carry.levels[height + 1].choice


def pursued(agent: Agent, carry: Carry, height: int) -> Int[Array, ""]:
    """That goal, by its number in the task."""
    return jnp.array(agent.levels[height].goals)[slot(carry, height)]


def counted(agent: Agent, carry: Carry, height: int) -> Bool[Array, " goals"]:
    """That goal, one-hot. All levels share the task's own, so only the controller's counts."""
    named = np.arange(agent.own_goal + 1) < agent.own_goal
    return (pursued(agent, carry, height) == np.arange(len(named))) & (named | (height == 0))


def credit(agent: Agent, carry: Carry, percept: Percept, dials: Dials) -> Carry:
    """Add one move's rewards to every level's open choice."""
    lost = percept.terminated & (percept.rewards[0] <= 0)
    bonus = dials.bonus * jnp.sum(percept.reached & ~carry.met & ~lost)
    ends = percept.reached | percept.failed | percept.terminated
    rewards = [_rewards(agent, level, percept, dials, bonus) for level in agent.levels]
    levels = []
    for level, held, reward in zip(agent.levels, carry.levels, rewards, strict=True):
        goals, settings, open_ = np.array(level.goals), level.settings, held.earnings
        worth = settings.gamma**open_.moves if settings.semi_markov else 1
        earned = open_.reward + jnp.where(open_.ended, 0, worth * reward[goals])
        earnings = Earnings(earned, open_.ended | ends[goals], open_.moves + 1)
        levels.append(held._replace(earnings=earnings))
    goal, met = pursued(agent, carry, 0), carry.met | percept.reached
    intrinsic = jnp.where(goal == agent.own_goal, 0, rewards[0][goal])
    active: Any = sum(counted(agent, carry, height) for height in range(max(1, len(levels) - 1)))
    tally = carry.tally.count_move(percept, active, met, intrinsic)
    return carry._replace(levels=tuple(levels), met=met, tally=tally._replace(held=percept.reached))


def _rewards(
    agent: Agent, level: Level, percept: Percept, dials: Dials, bonus: Array
) -> Float[Array, " goals"]:
    """Toward a goal: 1 for reaching it, less the task's costs. Toward the task: its own reward."""
    reward = percept.rewards[agent.spec.rewards.index(level.settings.reward)]
    cost = dials.cost_weight * jnp.minimum(reward, 0)
    felt = agent.levels[0].settings.costs * cost / dials.reward_unit
    toward_goals = percept.reached + percept.shaping + felt
    return toward_goals.at[agent.own_goal].set(jnp.maximum(reward, 0) + cost + bonus)


def opening(level: Level, dials: Dials, choice: Array, offered: Array, met: Array) -> Earnings:
    """Two small costs that settle ties between named goals and the task's own, which is last.

    While the bonus lasts, going back to a goal costs, so the agent pushes on past its goals.
    Once the task is being solved, passing over a named goal costs, so the agent names its steps.
    """
    passed_over = (choice == len(offered) - 1) & offered[:-1].any()
    cost = _GOING_BACK * dials.bonus * met[choice] + dials.reluctance * passed_over
    return no_earnings(level)._replace(reward=jnp.zeros(len(level.goals)).at[-1].set(-cost))


def discounts(level: Level, earnings: Earnings) -> Float[Array, " goals"]:
    """What the value after a choice is worth to it. A choice with no move still costs one γ."""
    moves = jnp.maximum(earnings.moves, 1) if level.settings.semi_markov else 1
    return jnp.where(earnings.ended, 0, level.settings.gamma**moves)


def endings(agent: Agent, carry: Carry, percept: Percept) -> list[Int[Array, ""]]:
    """How the option of each level below the top stands. One that ends cuts those under it."""
    cut = percept.terminated | percept.truncated
    found: list[Array] = []
    for height in reversed(range(len(agent.levels) - 1)):
        goal, usual = pursued(agent, carry, height), agent.goals.timeout * _LONGER_PER_LEVEL**height
        own = [*(each.timeout for each in agent.spec.goals), None]
        timeouts = [min(timeout or usual or _NEVER, _NEVER) for timeout in own]
        late = carry.levels[height + 1].earnings.moves >= jnp.array(timeouts)[goal]
        ending = jnp.where(late, Ending.TIMED_OUT.value, Ending.OPEN.value)
        ending = jnp.where(cut, Ending.CUT.value, ending)
        ending = jnp.where(percept.failed[goal], Ending.FAILED.value, ending)
        ending = jnp.where(percept.reached[goal], Ending.REACHED.value, ending) * carry.started
        cut = ending != Ending.OPEN.value
        found.insert(0, ending)
    return found


def offered(
    agent: Agent, carry: Carry, percept: Percept, height: int
) -> Bool[Array, "goals choices"]:
    """What the level at `height` may choose for each of its goals. If nothing is left, all is."""
    once = np.array([*(goal.once for goal in agent.spec.goals), False])
    open_ = percept.available & ~(once & carry.met)
    if not agent.goals.offer_held:
        open_ &= ~percept.reached
    menus = np.array(agent.levels[height].menus)
    open_ = menus & open_[np.array(agent.levels[height - 1].goals)]
    return open_ | (menus & ~open_.any(axis=1, keepdims=True))
