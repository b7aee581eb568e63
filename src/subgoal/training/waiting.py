"""A level that starts from another run learns nothing while the level below keeps failing.

Its choices would get the blame, and it would lose a plan that is still right.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from subgoal.agents.carry import Carry
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec
from subgoal.learners.learner import TrainState
from subgoal.learners.spec import Progress

_ENOUGH = 0.7
"""Of all moves so far. So the longer the failures last, the longer it takes to make up for them."""


def moves_served(agent: AgentSpec, carry: Carry) -> Int[Array, " levels"]:
    """Of the options that have just reached their goals. The task's own goal promises nothing."""

    def served(height: int, ending: Array) -> Array:
        unnamed = (carry.goal(agent, height) == agent.own_goal) & (ending != Ending.OPEN.value)
        went_well = (ending == Ending.REACHED.value) | unnamed
        return went_well * carry.levels[height + 1].feedback.moves

    return jnp.array([served(*each) for each in enumerate(carry.endings)], int)


def waits(agent: AgentSpec, height: int, state: TrainState, progress: Progress) -> Bool[Array, ""]:
    """Once a level has begun to learn, it never waits again."""
    assert progress.served is not None
    let_down = progress.served[height - 1] < _ENOUGH * progress.steps
    return let_down & (state.step == 0) & (progress.steps < agent.goals.wait)


def excused(agent: AgentSpec, progress: Progress, levels: np.ndarray) -> Progress:
    """The first progress, if some `levels` above the controller have no plan to lose."""
    if progress.served is None:
        return progress
    return progress._replace(served=progress.served + np.int32(agent.goals.wait) * levels)
