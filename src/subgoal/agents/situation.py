"""One step of a trained agent that is told no more than a caller knows.

`Policy` compiles it, and `export` translates it.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from subgoal.agents.act import act
from subgoal.agents.carry import Carry, take_in, zero_carry
from subgoal.agents.choice_limit import lift_limit
from subgoal.agents.program import Program
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import TimeStep
from subgoal.networks.trees import select, zeros

NOTHING_IMPOSED = -1


class Situation(NamedTuple):
    """Where one environment's episode stands. All zeros is a new episode.

    `goals`, `arguments`, `new`, `endings` and `offered` have an entry for each level that picks
    goals, from the top down.
    """

    carry: Any
    choice: Any
    started: Any
    last: Any
    waits: Any
    out_of_choices: Any
    goals: Any
    """By number in the task."""
    arguments: Any
    new: Any
    """Whether that goal has just been chosen."""
    endings: Any
    offered: Any
    """Which of the task's goals were on offer."""
    recalled: Any
    stuck: Any
    """Both as in a program's `Verdict`."""


class Player(NamedTuple):
    agent: AgentSpec
    networks: Networks
    program: Program | None = None

    def new_situation(self) -> Situation:
        carry, depth = zero_carry(self.agent, self.networks), len(self.agent.levels) - 1
        no, each = zeros("bool"), zeros("int32", depth)
        offered = zeros("bool", depth, self.agent.own_goal + 1)
        recalled = zeros("int32", self.program.patterns.shape[1] if self.program else 0)
        options = (
            each,
            zeros("float32", depth, self.agent.task.argument_size),
            each != 0,
            each,
            offered,
        )
        return Situation(
            carry, carry.action.choice, no, no, no, no, *options, recalled, zeros("int32")
        )

    def observe(self, before: Situation, timestep: TimeStep) -> tuple[Situation, TimeStep]:
        timestep = timestep._replace(first=~before.started, moved=before.started & ~before.waits)
        carry = take_in(self.agent, before.carry, timestep)
        if self.agent.task.choice_limit:
            carry, timestep = lift_limit(carry, timestep, before.out_of_choices)
        return before._replace(carry=carry), timestep

    def act(
        self,
        before: Situation,
        timestep: TimeStep,
        sight: Array,
        imposed: Float[Array, "levels row"] | None = None,
        noise: Array | None = None,
    ) -> Situation:
        """On what `observe` gave. `imposed` has a row for each level that picks goals, from the
        lowest: a choice, and then an `argument_row`. `sight` is for the program."""
        agent, program, within_limit = self.agent, self.program, ~before.out_of_choices
        verdicts, steered = [], []

        def overrule(height: int, carry: Carry, choice: Array) -> Array:
            if program and height == program.height:
                verdicts.append(program(carry, carry.slot(height), sight, before.recalled))
                choice = jnp.where(within_limit, verdicts[0].choice, choice)
            if imposed is None:
                return choice
            given = imposed[height - 1, 0].astype(int)
            steered.append((given != NOTHING_IMPOSED) & (given != choice))
            return jnp.where(given == NOTHING_IMPOSED, choice, given)

        def impose(height: int, argument: Array) -> Array:
            if program and height == program.height:
                row = verdicts[0].argument
                # A rule's argument is no use to another goal.
                own = (row[0] != 0) & (~steered[-1] if steered else True)
                argument = jnp.where(own, row[1:], argument)
            if imposed is None:
                return argument
            return jnp.where(imposed[height - 1, 1] != 0, imposed[height - 1, 2:], argument)

        carry, decision = act(
            agent, self.networks, before.carry, timestep, noise, overrule=overrule, impose=impose
        )

        def option(height: int) -> tuple[Any, ...]:
            above: Any = decision.transitions[height + 1]
            is_goal = np.eye(agent.own_goal + 1)[list(agent.levels[height].spec.goals)]
            new = decision.written[height + 1] & within_limit
            offered = above.available[above.goal] @ is_goal > 0
            return (
                carry.goal(agent, height),
                carry.wanted(agent, height),
                new,
                carry.endings[height],
                offered,
            )

        after = before._replace(carry=carry, choice=carry.action.choice, started=jnp.bool(True))
        after = after._replace(last=decision.last, waits=carry.action.wait)
        if options := [option(height) for height in reversed(range(len(carry.endings)))]:
            goals, arguments, new, endings, offered = map(jnp.stack, zip(*options, strict=True))
            after = after._replace(goals=goals, arguments=arguments)
            after = after._replace(new=new, endings=endings, offered=offered)
        if program:
            consulted = decision.written[program.height] & within_limit & ~decision.last
            recalled = select(consulted, verdicts[0].recalled, before.recalled)
            after = after._replace(recalled=recalled, stuck=consulted * verdicts[0].stuck)
        return after
