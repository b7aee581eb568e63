"""The paper's limit on goal choices, as a wrapper around `act`.

Under it, choosing a goal that already holds spends a choice without moving. The episode ends when
the last option does. That is part of the task, so the task's return is not bootstrapped past it.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from jaxtyping import Array

from subgoal.agents.carry import Carry
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec
from subgoal.agents.timestep import TimeStep
from subgoal.networks.trees import select


def limit_choices[Act: Callable[..., Any]](act: Act) -> Act:
    @functools.wraps(act)
    def limited(
        agent: AgentSpec, networks: Any, carry: Carry, timestep: TimeStep, noise: Any, **rest: Any
    ) -> Any:
        if not (agent.task.choice_limit and carry.endings):
            return act(agent, networks, carry, timestep, noise, **rest)
        earlier = carry.statistics.options[:, np.array(agent.levels[0].spec.goals)].sum()
        spent = (carry.endings[0] != Ending.OPEN.value) & (earlier + 1 >= agent.task.choice_limit)
        timestep = timestep._replace(truncated=timestep.truncated | spent)
        for height, held in enumerate(carry.levels):
            own_goal = agent.levels[height].spec.is_own
            feedback = held.feedback._replace(ended=held.feedback.ended | (spent & own_goal))
            carry = carry.with_level(height, held._replace(feedback=feedback))

        after, decision = act(agent, networks, carry, timestep, noise, **rest)

        # With no move to make, the controller's turn is taken back.
        idle = timestep.reached[after.action.goal] & ~decision.last
        after = after.with_level(0, select(idle, carry.levels[0], after.levels[0]))
        after = after._replace(action=after.action._replace(wait=idle, stop=spent))
        return after, decision._replace(written=(~idle, *decision.written[1:]))

    return cast(Act, limited)


def lift_limit(carry: Carry, timestep: TimeStep, lifted: Array) -> tuple[Carry, TimeStep]:
    """For acting on past the limit, where a goal that holds could be chosen for ever."""
    statistics = carry.statistics._replace(options=carry.statistics.options * ~lifted)
    available = timestep.available & ~(lifted & timestep.reached)
    return carry._replace(statistics=statistics), timestep._replace(available=available)
