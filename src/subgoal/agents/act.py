"""One step of an agent in one environment. Training, evaluation and `Policy` all call this."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.agents import options
from subgoal.agents.carry import Carry, LevelCarry
from subgoal.agents.choice_limit import limit_choices
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec, Level, Networks
from subgoal.agents.timestep import TimeStep
from subgoal.learners.learner import Hints
from subgoal.learners.spec import Progress
from subgoal.learners.transition import Transition, zero_feedback
from subgoal.learners.visits import Visit, key_of, tries_at, with_try
from subgoal.networks.distributions import mask_logits
from subgoal.networks.network import Network
from subgoal.networks.trees import select

Overrule = Callable[[int, Carry, Int[Array, ""]], Int[Array, ""]]
"""From a level's height, the carry and the level's own choice, to the goal that it sets."""


class Decision(NamedTuple):
    last: Bool[Array, ""]
    """The episode is over."""
    transitions: tuple[Transition | None, ...]
    written: tuple[Bool[Array, ""], ...]
    """Whether each level had a turn, so that its transition counts."""


class _View(NamedTuple):
    """What a level would see, remember and think, if it had a turn now."""

    frames: tuple[Array, ...]
    context: Array
    first: Bool[Array, ""]
    before: PyTree
    memory: PyTree
    features: Array
    logits: Float[Array, "goals outputs"]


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
) -> tuple[Carry, Decision]:
    """From the top down, each level whose option has ended picks a goal. The controller then
    picks an action, which is left in the carry. Each records its transition.

    Args:
        carry: From `observe`, on this same `timestep`.
        noise: Uniform numbers to sample with. Without them, every choice is greedy.
        progress: For each level's exploration, in training.
        overrule: Has the last word on each choice above the controller.
    """
    last = timestep.terminated | timestep.truncated
    for height, ending in enumerate(carry.endings):
        statistics = carry.statistics.after_option(carry.goal_flags(agent, height), ending)
        carry = carry._replace(statistics=statistics)
    needs_goal = [carry.needs_goal(height) for height in range(len(networks))]
    turns = (jnp.bool(True), *(last | asked for asked in needs_goal[:-1]))
    transitions: list[Transition | None] = [None] * len(networks)

    views = [
        _perceive(agent, height, each, carry, timestep) if each else None
        for height, each in enumerate(networks)
    ]
    available = [_available(agent, height, carry, timestep) for height in range(len(networks))]
    counts_visits = agent.levels[0].spec.counts_visits
    key = key_of(agent.task.parts, timestep.observation) if counts_visits else None

    for height in reversed(range(len(networks))):
        if (view := views[height]) is None:
            continue
        level, held = agent.levels[height], carry.levels[height]
        learner, distribution = level.learner, level.spec.distribution

        # Choose, for the goal that the level above has set.
        slot, menus = carry.slot(height), available[height]
        mask = None if menus is None else menus[slot if height else 0]
        tries = _tries(level, carry, key, bool(progress))
        prospects = _prospects(agent, height - 1, views, available[height - 1]) if height else None
        hints = Hints(level.spec, bool(progress), mask, tries, prospects)
        logits = mask_logits(learner.preferences(view.logits, slot, hints), mask)
        if noise is None:
            choice = distribution.mode(logits)
        else:
            logits = learner.explore(logits, progress[height] if progress else None)
            logits = mask_logits(logits, mask)
            own_noise = jnp.split(noise, np.cumsum(agent.noise_widths))[height]
            choice = distribution.sample(logits, own_noise)
        if height and overrule:
            choice = overrule(height, carry, choice)
        chose = ~last if height else ~last & ~jnp.array(agent.scripted)[carry.goal(agent, 0)]

        # Record.
        transitions[height] = Transition(
            frames=view.frames,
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
        )
        output, feedback = view.features[: level.shown_above], zero_feedback(level.spec)
        after = LevelCarry(
            view.memory, output, held.frames, jnp.bool(True), choice, chose, feedback
        )
        carry = carry.with_level(height, select(turns[height], after, held) if height else after)

    action = carry.action._replace(choice=carry.levels[0].choice, goal=carry.goal(agent, 0))
    if key is not None:
        tried = agent.levels[0].spec.distribution.embed(action.choice)
        carry = carry._replace(tries=with_try(carry.tries, key, tried))
    return carry._replace(action=action), Decision(last, tuple(transitions), turns)


def _perceive(
    agent: AgentSpec, height: int, network: Network, carry: Carry, timestep: TimeStep
) -> _View:
    level, held = agent.levels[height], carry.levels[height]
    inputs, last = level.spec.inputs, timestep.terminated | timestep.truncated
    # The memory is not cleared at an episode's end, whose value is bootstrapped.
    first = (~held.started | (carry.needs_goal(0) & level.clears_by_option)) & ~last
    first |= level.settings.forgets
    before = select(first, network.initial(), held.memory)
    frames = held.frames or tuple(x[None] for x in timestep.observation if inputs.parts)
    context = _context(agent, height, carry, timestep)
    memory, features = network.step(before, inputs.read(frames, context))
    logits = level.learner.logits(network.heads, features)
    return _View(frames, context, first, before, memory, features, logits)


def _tries(level: Level, carry: Carry, key: Array | None, training: bool) -> Array:
    # In play, counts would be a memory by which a control that has none could take goals in turn.
    if level.spec.height and (training or level.settings.remembers):
        counts = carry.statistics
        return jnp.maximum(counts.counts[1], counts.options.sum(0))[np.array(level.spec.choices)]
    if level.spec.height or key is None:
        return jnp.zeros(level.spec.distribution.width)
    return tries_at(carry.tries, key)


def _prospects(
    agent: AgentSpec, height: int, views: Sequence[_View | None], available: Array | None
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


def _context(agent: AgentSpec, height: int, carry: Carry, timestep: TimeStep) -> Array:
    """What a level sees apart from the observation."""
    level, held = agent.levels[height], carry.levels[height]
    recalls = not level.settings.forgets
    parts: dict[str, Callable[[], Array]] = {
        "choice": lambda: level.spec.distribution.embed(held.choice) * (held.chose & recalls),
        "arrived": lambda: (carry.endings[height - 1] == Ending.REACHED.value) & recalls,
        "reached": lambda: timestep.reached[:-1],
        "available": lambda: timestep.available[:-1],
        # The level below has yet to take its turn, so this is its output at its last choice.
        "below": lambda: carry.levels[height - 1].output * level.settings.weight_below * recalls,
    }
    return jnp.hstack([jnp.zeros(0), *(parts[name]() for name, _ in level.context)])


def _available(
    agent: AgentSpec, height: int, carry: Carry, timestep: TimeStep
) -> Bool[Array, "#goals choices"] | None:
    """What a level may choose for each of its goals."""
    if not height:
        return None if timestep.action_mask is None else timestep.action_mask[None]
    level, available = agent.levels[height], timestep.available
    if not agent.goals.offer_held:
        available &= ~timestep.reached
    below = np.array(level.spec.choices)
    once = np.array([*(goal.once for goal in agent.task.goals), False])
    return options.offered(available[below], once[below], carry.met[below], np.array(level.menus))
