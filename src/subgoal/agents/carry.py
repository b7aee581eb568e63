"""What an agent carries from step to step in one episode, and how it takes a step's result in."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.agents import options
from subgoal.agents.asking import Asked, holds
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec, Level, Networks
from subgoal.agents.statistics import EpisodeStatistics, zero_statistics
from subgoal.agents.timestep import Action, TimeStep
from subgoal.learners.repertoire import NO_SLOT, slots_of
from subgoal.learners.transition import Events, Feedback, zero_feedback
from subgoal.learners.visits import table_rows
from subgoal.networks.network import Network
from subgoal.networks.trees import select, zeros, zeros_like


class LevelCarry(NamedTuple):
    memory: PyTree
    output: Float[Array, " size"]
    """The memory's latest, if the level above sees it."""
    frames: tuple[Array, ...]
    """Empty unless the level sees several."""
    started: Bool[Array, ""]
    """It has had a turn in this episode."""
    choice: Array
    chose: Bool[Array, ""]
    """Whether `choice` is its own, and was not left to a script."""
    feedback: Feedback
    """Of that choice, so far."""
    asked: Asked | None = None
    """If it chooses arguments."""


class Carry(NamedTuple):
    levels: tuple[LevelCarry, ...]
    endings: tuple[Int[Array, ""], ...]
    """How the option of each level below the top stands."""
    met: Bool[Array, " goals"]
    """The goals that have held at some point in the episode."""
    statistics: EpisodeStatistics
    action: Action
    """The latest, which the environment takes next."""
    tries: Any
    """The controller's, as rows by a hash of the observation, if it counts visits."""
    slots: Int[Array, " with_arguments"] | None = None
    """Of the arguments that hold, in the repertoire."""

    def with_level(self, height: int, level: LevelCarry) -> Carry:
        return self._replace(levels=(*self.levels[:height], level, *self.levels[height + 1 :]))

    def slot(self, height: int) -> Int[Array, ""]:
        """Which of its own goals the level at `height` pursues. The top has only one."""
        return zeros("int32") if height + 1 == len(self.levels) else self.levels[height + 1].choice

    def goal(self, agent: AgentSpec, height: int) -> Int[Array, ""]:
        """That goal, by its number in the task."""
        return jnp.array(agent.levels[height].spec.goals)[self.slot(height)]

    def wanted(self, agent: AgentSpec, height: int) -> Float[Array, " size"]:
        """That goal's argument, or zeros."""
        asked = self.levels[height + 1].asked if height + 1 < len(self.levels) else None
        return asked.arguments[0] if asked else zeros("float32", agent.task.argument_size)

    def goal_flags(self, agent: AgentSpec, height: int) -> Bool[Array, " goals"]:
        """That goal, one-hot. All levels share the task's own, so only the controller's counts."""
        goals = np.arange(agent.own_goal + 1)
        return (self.goal(agent, height) == goals) & ((goals < agent.own_goal) | (height == 0))

    def needs_goal(self, height: int) -> Bool[Array, ""]:
        """Whether the level above has to choose. The top gets its goal once, at the start."""
        new_episode = ~self.levels[-1].started
        at_top = height == len(self.endings)
        return new_episode if at_top else new_episode | (self.endings[height] != Ending.OPEN.value)


def zero_carry(agent: AgentSpec, networks: Networks) -> Carry:
    no, count = zeros("bool"), zeros("int32")

    def zero_level(level: Level, network: Network | None) -> LevelCarry:
        inputs = level.spec.inputs
        frames = [zeros(part.dtype, inputs.frames, *part.shape) for part in inputs.parts]
        return LevelCarry(
            memory=network and zeros_like(jax.eval_shape(Network.initial, network)),
            output=zeros("float32", level.shown_above),
            frames=tuple(frames) if inputs.frames > 1 else (),
            started=no,
            choice=level.spec.distribution.zero_choice,
            chose=no,
            feedback=zero_feedback(level.spec),
            asked=Asked.nothing(level.spec) if level.spec.chosen_arguments else None,
        )

    levels = tuple(map(zero_level, agent.levels, networks, strict=True))
    met = zeros("bool", agent.own_goal + 1)
    action = Action(levels[0].choice, goal=count, wait=no, stop=no)
    spec, tries = agent.levels[0].spec, None
    if spec.counts_visits:
        actions = spec.distribution.width
        tries = zeros("float32", table_rows(actions, spec.longest_episode), actions)
    endings = (count,) * len(levels[1:])
    slots = zeros("int32", len(agent.task.arguments)) if agent.task.arguments else None
    return Carry(levels, endings, met, zero_statistics(agent.task), action, tries, slots)


def observe(agent: AgentSpec, carry: Carry, timestep: TimeStep) -> Carry:
    """Record what the last action led to, and see which options that ends. `act` comes next."""
    return take_in(agent, select(timestep.first, zeros_like(carry), carry), timestep)


def take_in(agent: AgentSpec, carry: Carry, timestep: TimeStep) -> Carry:
    """`observe`, for a caller that clears the carry itself when an episode starts."""
    slots = timestep.achieved and slots_of(agent.task.arguments.values(), timestep.achieved)
    timestep = timestep._replace(reached=_with_arguments_reached(agent, carry, timestep))
    carry = select(timestep.moved, _after_move(agent, carry, timestep, slots), carry)

    def restack(level: LevelCarry) -> LevelCarry:
        """An episode starts with its first frame repeated."""
        frames = level.frames and select(timestep.first, timestep.observation, level.frames)
        return level._replace(frames=frames)

    return carry._replace(
        levels=tuple(map(restack, carry.levels)),
        endings=_endings(agent, carry, timestep),
        met=carry.met | timestep.reached,
        statistics=carry.statistics._replace(held=timestep.reached),
        slots=slots,
    )


def _with_arguments_reached(agent: AgentSpec, carry: Carry, timestep: TimeStep) -> Array:
    """A goal with an argument is reached only while it is pursued. A stay lasts its whole time."""
    reached, over = timestep.reached, timestep.terminated | timestep.truncated
    for height, level in enumerate(agent.levels[:-1]):
        above = carry.levels[height + 1]
        if not (above.asked and timestep.achieved):
            continue
        late = above.feedback.moves + 1 >= _timeout(agent, carry, height)
        may_end = timestep.moved & (~above.asked.stays | late | over)
        for goal in level.spec.pursued_arguments:
            own = np.arange(len(reached)) == level.spec.goals[goal.place]
            there = holds(goal, timestep.achieved, carry.wanted(agent, height))
            reached |= own & ~timestep.failed & (there & may_end & (above.choice == goal.place))
    return reached


def _after_move(agent: AgentSpec, carry: Carry, timestep: TimeStep, slots: Any) -> Carry:
    gains, costs = jnp.maximum(timestep.rewards, 0), jnp.minimum(timestep.rewards, 0)
    came = passed = timestep.reached & ~carry.statistics.held
    if slots is not None:
        is_its = np.arange(len(came))[:, None] == list(agent.task.arguments)
        came |= timestep.reached & agent.task.takes_argument
        changed = jnp.any(is_its & (slots != carry.slots) & (slots != NO_SLOT), axis=1)
        passed = jnp.where(agent.task.takes_argument, changed, passed)
    ends = timestep.reached | timestep.failed | timestep.terminated

    def add_move(level: Level, held: LevelCarry) -> LevelCarry:
        goals, so_far = np.array(level.spec.goals), held.feedback
        # A level that chooses on every move has nothing to discount or to leave out.
        weight: Any = ~so_far.ended if level.spec.spans_moves else np.ones(1, "float32")
        if level.spec.spans_moves and level.settings.semi_markov:
            weight *= level.settings.gamma**so_far.moves
        feedback = Feedback(
            gains=so_far.gains + weight[:, None] * gains,
            costs=so_far.costs + weight[:, None] * costs,
            arrived=so_far.arrived + weight * timestep.reached[goals],
            goal_rewards=so_far.goal_rewards + weight * timestep.goal_rewards[goals],
            ended=so_far.ended | ends[goals],
            moves=so_far.moves + 1,
            events=so_far.events and Events(so_far.events.passed + passed, timestep.terminated),
        )
        pairs = zip(held.frames, timestep.observation, strict=False)
        frames = tuple(jnp.concatenate([stack[1:], frame[None]]) for stack, frame in pairs)
        return held._replace(feedback=feedback if level.learns else so_far, frames=frames)

    goal = carry.goal(agent, 0)
    paid = (timestep.reached + timestep.goal_rewards)[goal], costs[agent.levels[0].reward.source]
    pursued: Any = sum(carry.goal_flags(agent, height) for height in range(len(carry.endings) or 1))
    statistics = carry.statistics.after_move(
        timestep,
        jnp.stack([pursued, came]),
        carry.met | timestep.reached,
        jnp.stack(paid) * (goal != agent.own_goal),
    )
    levels = tuple(map(add_move, agent.levels, carry.levels, strict=True))
    return carry._replace(levels=levels, statistics=statistics)


def _endings(agent: AgentSpec, carry: Carry, timestep: TimeStep) -> tuple[Array, ...]:
    """From the top down, because an option that ends cuts those under it."""
    cut, found = timestep.terminated | timestep.truncated, list[Array]()
    for height in reversed(range(len(carry.endings))):
        goal, above = carry.goal(agent, height), carry.levels[height + 1]
        late = above.feedback.moves >= _timeout(agent, carry, height)
        ending = options.ending(timestep.reached[goal], timestep.failed[goal], cut, late)
        found.insert(0, ending.astype(jnp.int32) * above.started)
        cut = found[0] != Ending.OPEN.value
    return tuple(found)


def _timeout(agent: AgentSpec, carry: Carry, height: int) -> Array:
    own = [*(each.timeout for each in agent.task.goals), None]
    timeouts = jnp.array([options.timeout(each, agent.goals.timeout, height) for each in own])
    return timeouts[carry.goal(agent, height)]
