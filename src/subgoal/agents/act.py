"""One step of an agent in one environment. Training, evaluation and `Policy` all call this."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from subgoal.agents import options
from subgoal.agents.asking import is_at_position, misses
from subgoal.agents.carry import Carry, LevelCarry
from subgoal.agents.choice_limit import limit_choices
from subgoal.agents.spec import AgentSpec, Level, Networks
from subgoal.agents.timestep import TimeStep
from subgoal.agents.view import View, perceive
from subgoal.agents.weighing import Weighing, prospects_for
from subgoal.learners.learner import Hints
from subgoal.learners.spec import Progress
from subgoal.learners.transition import Arguments, Transition, zero_feedback
from subgoal.learners.visits import Visit, key_of, tries_at, with_try
from subgoal.networks.distributions import mask_logits
from subgoal.networks.trees import select

Overrule = Callable[[int, Carry, Int[Array, ""]], Int[Array, ""]]
"""From a level's height, the carry and the level's own choice, to the goal that it sets."""
Impose = Callable[[int, Float[Array, " size"]], Float[Array, " size"]]
"""From a level's height and its own argument for that goal, to the one that it sets."""


class Decision(NamedTuple):
    last: Bool[Array, ""]
    """The episode is over."""
    transitions: tuple[Transition | None, ...]
    written: tuple[Bool[Array, ""], ...]
    """Whether each level had a turn, so that its transition counts."""


@limit_choices
def act(
    agent: AgentSpec,
    networks: Networks,
    carry: Carry,
    timestep: TimeStep,
    noise: Float[Array, " noise"] | None,
    *,
    progress: Sequence[Progress | None] = (),
    overrule: Overrule | None = None,
    impose: Impose | None = None,
) -> tuple[Carry, Decision]:
    """From the top down, each level whose option has ended picks a goal. The controller then
    picks an action, which is left in the carry. Each records its transition.

    Args:
        carry: From `observe`, on this same `timestep`.
        noise: Uniform numbers to sample with. Without them, every choice is greedy.
        progress: For each level's exploration, in training.
        overrule: Has the last word on each choice above the controller.
        impose: The same for the argument that goes with it.
    """
    last = timestep.terminated | timestep.truncated
    # With the goals whose arguments have just been reached.
    timestep = timestep._replace(reached=carry.statistics.held)
    carry = _with_options_counted(agent, carry, timestep)
    needs_goal = [carry.needs_goal(height) for height in range(len(networks))]
    turns = (_controller_is_due(agent, carry, last), *(last | asked for asked in needs_goal[:-1]))
    transitions: list[Transition | None] = [None] * len(networks)

    views = [
        perceive(agent, height, each, carry, timestep) if each else None
        for height, each in enumerate(networks)
    ]
    available = [_available(agent, height, carry, timestep) for height in range(len(networks))]
    noises = (
        [None] * len(views) if noise is None else jnp.split(noise, np.cumsum(agent.noise_widths))
    )
    counts_visits = agent.levels[0].spec.counts_visits
    key = key_of(agent.task.parts, timestep.observation) if counts_visits else None

    for height in reversed(range(len(networks))):
        if (view := views[height]) is None:
            continue
        level, held = agent.levels[height], carry.levels[height]
        learner, distribution = level.learner, level.spec.distribution

        # Choose, for the goal that the level above has set.
        slot, menus, wanted = carry.slot(height), available[height], carry.wanted(agent, height)
        own_progress, own_noise = progress[height] if progress else None, noises[height]
        mask = None if menus is None else menus[slot if height else 0]
        tries = _tries(level, carry, key, bool(progress))
        prospects = _prospects(agent, height - 1, views, available[height - 1]) if height else None
        hints, logits = Hints(level.spec, bool(progress), mask, tries, prospects), view.logits
        arguments = None
        if level.spec.chosen_arguments:
            below = prospects_for(views[height - 1], available[height - 1])
            weighing = Weighing(level, view, slot, wanted, held.asked, below, own_progress)
            logits, hints, arguments = weighing(hints, own_noise)
        elif level.spec.pursued_arguments:
            logits = view.heads(view.scene, wanted).values()
            # Staying at a position is no sign of being stuck.
            there = is_at_position(level.spec.pursued_arguments, slot, wanted, view.scene.achieved)
            hints = hints._replace(tries=tries * ~there)
        logits = mask_logits(learner.preferences(logits, slot, hints), hints.available)
        if own_noise is None:
            choice = distribution.mode(logits)
        else:
            logits = mask_logits(learner.explore(logits, own_progress), hints.available)
            choice = distribution.sample(logits, own_noise[: distribution.width])
        if height and overrule:
            choice = overrule(height, carry, choice)
        argument = jnp.zeros_like(wanted) if arguments is None else arguments[choice]
        if arguments is not None and impose:
            argument = impose(height, argument)
        chose = ~last if height else ~last & ~jnp.array(agent.scripted)[carry.goal(agent, 0)]

        # Record.
        transitions[height] = Transition(
            frames=view.scene.frames,
            context=view.context,
            memory=view.before if learner.stored_states else None,
            first=view.first,
            last=last,
            episode_step=carry.statistics.length.astype(int),
            feedback=held.feedback,
            reached=timestep.reached,
            failed=timestep.failed,
            met=carry.met,
            goal=slot,
            available=menus,
            choice=choice,
            log_probability=distribution.log_probability(logits, choice),
            valid=chose,
            visit=None if height or key is None else Visit(key, 1.0 * (tries.sum() == 0)),
            achieved=timestep.achieved,
            arguments=timestep.achieved and Arguments(wanted, argument),
        )
        output, feedback = view.scene.features[: level.shown_above], zero_feedback(level.spec)
        asked = held.asked and held.asked.after(level.spec, choice, argument, view.scene.achieved)
        after = LevelCarry(
            view.memory, output, held.frames, jnp.bool(True), choice, chose, feedback, asked
        )
        after = select(turns[height], after, held) if level.spec.spans_moves else after
        carry = carry.with_level(height, after)

    action = carry.action._replace(choice=carry.levels[0].choice, goal=carry.goal(agent, 0))
    if key is not None:
        tried = agent.levels[0].spec.distribution.embed(action.choice) * turns[0]
        carry = carry._replace(tries=with_try(carry.tries, key, tried))
    return carry._replace(action=action), Decision(last, tuple(transitions), turns)


def _with_options_counted(agent: AgentSpec, carry: Carry, timestep: TimeStep) -> Carry:
    statistics, achieved = carry.statistics, timestep.achieved
    for height, ending in enumerate(carry.endings):
        spec, wanted = agent.levels[height].spec, carry.wanted(agent, height)
        far = achieved and misses(spec, carry.slot(height), achieved, wanted)
        statistics = statistics.after_option(carry.goal_flags(agent, height), ending, far)
    return carry._replace(statistics=statistics)


def _controller_is_due(agent: AgentSpec, carry: Carry, last: Array) -> Array:
    if (repeat := agent.levels[0].spec.repeat) == 1:
        return jnp.bool(True)
    return last | carry.needs_goal(0) | (carry.levels[0].feedback.moves >= repeat)


def _tries(level: Level, carry: Carry, key: Array | None, training: bool) -> Array:
    # In play, counts would be a memory by which a control that has none could take goals in turn.
    if level.spec.height and (training or level.settings.remembers):
        counts = carry.statistics
        return jnp.maximum(counts.counts[1], counts.options.sum(0))[np.array(level.spec.choices)]
    if level.spec.height or key is None:
        return jnp.zeros(level.spec.distribution.width)
    return tries_at(carry.tries, key)


def _prospects(
    agent: AgentSpec, height: int, views: Sequence[View | None], available: Array | None
) -> Array | None:
    """Of the goals that the level at `height` pursues."""
    if not (view := views[height]):
        return None
    below = agent.levels[height]
    logits = mask_logits(view.logits[: len(below.spec.goals)], available)
    prospects = below.learner.prospects(logits)
    # The network learns nothing of a goal that a script pursues, and a script is trusted.
    scripted = np.array(agent.scripted)[np.array(below.spec.goals)]
    return None if prospects is None else jnp.where(scripted, 1, prospects)


def _available(
    agent: AgentSpec, height: int, carry: Carry, timestep: TimeStep
) -> Bool[Array, "#goals choices"] | None:
    """What a level may choose for each of its goals."""
    if not height:
        return None if timestep.action_mask is None else timestep.action_mask[None]
    level, available = agent.levels[height], timestep.available
    if not agent.goals.offer_held:
        available &= ~timestep.reached | agent.task.takes_argument
    below = np.array(level.spec.choices)
    once = np.array([*(goal.once for goal in agent.task.goals), False])
    return options.offered(available[below], once[below], carry.met[below], np.array(level.menus))
