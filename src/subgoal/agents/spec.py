"""An agent, resolved for a task: its stack of levels, with their settings and sizes. No weights."""

import dataclasses

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from subgoal.agents.settings import GoalSettings, LevelSettings, Settings
from subgoal.compiling import as_key
from subgoal.errors import UsageError, unknown
from subgoal.learners.discounts import Discounts
from subgoal.learners.learner import Learner, TrainState
from subgoal.learners.q_hindsight import QHindsight
from subgoal.learners.rewards import PlainPay
from subgoal.learners.samplers import EventReplay, Sampler
from subgoal.learners.spec import LevelSpec
from subgoal.networks.distributions import Categorical
from subgoal.networks.inputs import InputSpec, argument_features
from subgoal.networks.layers import keys_from
from subgoal.networks.network import Modules, Network
from subgoal.tasks.fingerprint import edition
from subgoal.tasks.spec import TaskSpec

Networks = tuple[Network | None, ...]
"""From the bottom. A controller that is all scripts has none."""


class Level(eqx.Module):
    settings: LevelSettings
    reward: PlainPay | Discounts
    spec: LevelSpec = eqx.field(static=True)
    context: tuple[tuple[str, int], ...] = eqx.field(static=True)
    """The name and size of each part of what it sees beside the observation, in order."""
    menus: tuple[tuple[bool, ...], ...] = eqx.field(static=True)
    """For each of its goals, which goals of the level below may serve it."""
    learns: bool = eqx.field(static=True)
    """Whether it has a network."""
    shown_above: int = eqx.field(static=True)
    """The size of its memory's output, if the level above sees that."""

    @property
    def learner(self) -> Learner:
        return self.settings.learner

    @property
    def sampler(self) -> Sampler:
        return self.learner.sampler(self.spec)

    @property
    def argument_noise(self) -> int:
        """The uniform numbers that it needs to choose arguments."""
        learner = self.learner
        return sum(learner.noise_widths(self.spec)) if isinstance(learner, QHindsight) else 0

    @property
    def trains(self) -> bool:
        return self.learns and not getattr(self.settings, "frozen", False)

    @property
    def clears_by_option(self) -> bool:
        return getattr(self.settings, "clear", None) == "option"

    def new_network(self, key: PRNGKeyArray) -> Network:
        settings, keys = self.settings, keys_from(key)
        encoder, memory = settings.encoder(self.spec.inputs, key=next(keys)), None
        features = encoder.size
        if settings.memory:
            memory = settings.memory(features, settings.memory_size, key=next(keys))
            features = settings.memory_size + features * settings.bypass
        heads = self.learner.heads(next(keys), features, self.spec)
        return Network(Modules(encoder, memory, heads), settings.bypass, settings.memory_size)


class AgentSpec(eqx.Module):
    levels: tuple[Level, ...]
    """From the bottom, which picks actions."""
    goals: GoalSettings
    task: TaskSpec = eqx.field(static=True)
    scripted: tuple[bool, ...] = eqx.field(static=True)
    """For each goal, whether a script pursues it."""
    envs: int = eqx.field(static=True)
    from_start: int = eqx.field(static=True)
    """So many of them play whole episodes. The rest restart from places, and are not counted."""
    period: int = eqx.field(static=True)
    max_steps: int = eqx.field(static=True)
    """An episode is truncated here."""
    edition: str = eqx.field(static=True)
    """Of the user's own code in it. JAX would not notice an edit to a value that this reads."""

    def __init__(self, settings: Settings, task: TaskSpec) -> None:
        self.goals, self.task, self.edition = settings.goals, task, edition(None, settings.code)
        scripts = settings.controller.kind == "scripted"
        self.scripted = (*(scripts and goal.scripted for goal in task.goals), False)
        levels: list[Level] = []
        for goals in _goals_by_level(settings, task):
            levels.append(_level(goals, levels, settings, task))
        self.levels, training = tuple(levels), settings.training
        self.envs, self.period, self.max_steps = training.envs, training.period, training.max_steps
        self.from_start = training.envs - int(training.restarts * training.envs)

    @property
    def own_goal(self) -> int:
        return len(self.task.goals)

    @property
    def reads_goals(self) -> bool:
        sees_them = self.goals.hierarchy or "goals" in self.levels[0].settings.sees
        return sees_them and bool(self.task.goals)

    @property
    def chooses_arguments(self) -> bool:
        return any(level.spec.chosen_arguments for level in self.levels)

    @property
    def cap(self) -> int | None:
        """Where episodes are truncated, unless that is the task's own time limit."""
        return None if self.max_steps == self.task.max_steps else self.max_steps

    @property
    def noise_widths(self) -> list[int]:
        """The uniform numbers that each level needs on a step."""
        return [
            level.learns * (level.spec.distribution.width + level.argument_noise)
            for level in self.levels
        ]

    def eval_params(self, states: tuple[TrainState | None, ...]) -> Networks:
        pairs = zip(self.levels, states, strict=True)
        return tuple(state and level.learner.eval_params(state) for level, state in pairs)

    def count_weights(self) -> int:
        key = as_key(np.zeros(2, "uint32"))
        networks = [level.new_network(key) for level in self.levels if level.learns]
        return sum(leaf.size for leaf in jax.tree.leaves(networks))


def _goals_by_level(settings: Settings, task: TaskSpec) -> list[tuple[int, ...]]:
    """The top level pursues the task's own reward, and the others may."""
    own, heights = (len(task.goals),), [goal.height * settings.goals.nested for goal in task.goals]
    below_top = range(max(heights, default=-1) + 1 if settings.goals.hierarchy else 0)
    named = [tuple(np.flatnonzero(np.equal(heights, height)).tolist()) for height in below_top]
    return [*(goals + own * settings.goals.own_goal for goals in named), own]


def _level(goals: tuple[int, ...], lower: list[Level], settings: Settings, task: TaskSpec) -> Level:
    section, own = ("meta", settings.meta) if lower else ("controller", settings.controller)
    choices, seen_below = (lower[-1].spec.goals, lower[-1].shown_above) if lower else ((), 0)
    distribution = Categorical(len(choices)) if lower else own.learner.distribution(task.actions)
    sizes = {
        "choice": ("choice" in own.sees) * distribution.width,
        "arrived": int("choice" in own.sees and bool(lower)),
        "reached": ("goals" in own.sees) * len(task.goals),
        "available": ("goals" in own.sees) * len(task.goals),
        "pointers": ({"goals", "observation"} <= {*own.sees}) * sum(map(len, task.pointers)),
        "below": seen_below,
    }
    context = tuple((part, size) for part, size in sizes.items() if size)
    parts = task.parts if "observation" in own.sees else ()
    seen = tuple(task.arguments.values()) if "goals" in own.sees else ()
    training, rules, names = settings.training, settings.goals, task.goal_names
    scripted = all(goal < len(task.goals) and task.goals[goal].scripted for goal in goals)
    learns = bool(lower) or not (scripted and settings.controller.kind == "scripted")
    told = not rules.hierarchy and "goals" in own.sees
    spec = LevelSpec(
        task=task,
        height=len(lower),
        goals=goals,
        choices=choices,
        inputs=InputSpec(parts, own.frames, argument_features(seen) + sum(sizes.values()), seen),
        distribution=distribution,
        envs=training.envs,
        period=training.period,
        longest_episode=(bool(lower) and task.choice_limit) or training.max_steps,
        milestones=tuple(range(len(task.goals))) if told else (),
        counts_visits=own.learner.counts_visits and learns and not lower,
        repeat=1 if lower else settings.controller.repeat,
    )
    needs_events = spec.counts_visits or isinstance(own.learner.sampler(spec), EventReplay)
    if needs_events or rules.pay == "discounts":
        spec = dataclasses.replace(spec, records_events=True)
    if own.reward not in task.rewards:
        raise unknown(f"{section}.reward", own.reward, task.rewards)
    if learns:
        if not (spec.inputs.parts or seen_below):
            raise UsageError(
                f"{section}.sees needs 'observation', or 'memory below' over a learned controller "
                "with memory."
            )
        if (spec.pursued_arguments or spec.chosen_arguments) and not isinstance(
            own.learner, QHindsight
        ):
            raise UsageError(
                f"Goals with arguments need {section}.learner=q-hindsight. Use the agent rh-q or "
                "h-q, which have it, or a flat agent."
            )
        own.learner.check(spec, section)
    under = [task.goals[goal].over if goal < len(task.goals) else names for goal in goals]
    menus = tuple(tuple(names[choice] in over for choice in choices) for over in under)
    has_one_above = goals != (len(task.goals),)
    shown = learns and own.memory and has_one_above and "memory below" in settings.meta.sees
    reward = _reward(own, spec, settings)
    return Level(own, reward, spec, context, menus, learns, own.memory_size if shown else 0)


def _reward(own: LevelSettings, spec: LevelSpec, settings: Settings) -> PlainPay | Discounts:
    rules, source = settings.goals, spec.task.rewards.index(own.reward)
    if rules.pay == "discounts":
        weights = {"mishap": rules.mishap, "per_choice": rules.per_choice, "hurry": rules.hurry}
        return Discounts(source=source, gamma=own.gamma, **weights)
    return PlainPay(source=source, costs=settings.controller.costs)
