"""The stack of levels. It holds settings and shapes, and no weights."""

from typing import Any

import equinox as eqx
import jax
import msgspec
import numpy as np

from subgoal.learners.actor_critic import ActorCritic
from subgoal.learners.experience import Row
from subgoal.learners.learner import Learner, Learning
from subgoal.learners.ppo import PPO
from subgoal.learners.q_learning import QLearning
from subgoal.learners.reinforce import Reinforce
from subgoal.networks.distributions import Categorical, Distribution, over_actions
from subgoal.networks.memory import output_size
from subgoal.networks.network import Network
from subgoal.settings.records import ControllerSettings, GoalSettings, LevelSettings, Settings
from subgoal.settings.resolution import goal_heights, learning_levels
from subgoal.tasks.spec import ArraySpec, TaskSpec

LEARNERS: dict[str, type[Learner]] = {
    "ppo": PPO,
    "reinforce": Reinforce,
    "actor-critic": ActorCritic,
    "q": QLearning,
}


class Level(eqx.Module):
    """Goals are numbered as in `TaskSpec.goal_names`."""

    learner: Learner
    goals: tuple[int, ...] = eqx.field(static=True)
    """What it can be asked to pursue, which is what the level above chooses from."""
    menus: tuple[tuple[bool, ...], ...] = eqx.field(static=True)
    """For each of its goals, which goals of the level below may serve it."""
    learns: bool = eqx.field(static=True)
    """False for a controller that is all scripts, and so has no network."""
    parts: tuple[ArraySpec, ...] = eqx.field(static=True)
    context: int = eqx.field(static=True)

    @property
    def settings(self) -> Any:
        return self.learner.settings

    @property
    def distribution(self) -> Distribution:
        return self.learner.distribution

    @property
    def trains(self) -> bool:
        return self.learns and not getattr(self.settings, "frozen", False)

    @property
    def keeps_memories(self) -> bool:
        """Whether its rows record the memory."""
        stored = self.learner.samples or self.settings.stored_states
        return stored and self.settings.memory != "none"

    def start(self, rng: np.random.Generator, row: Row) -> Learning:
        shape, values = (len(self.goals), self.distribution.outputs), self.learner.needs_values
        network = Network(rng, self.settings, self.parts, self.context, *shape, values)
        return self.learner.start(network, row)


class Agent(eqx.Module):
    levels: tuple[Level, ...]
    """From the bottom, which picks actions."""
    goals: GoalSettings
    spec: TaskSpec = eqx.field(static=True)
    scripted: tuple[bool, ...] = eqx.field(static=True)
    """For each goal, whether a script pursues it."""
    envs: int = eqx.field(static=True)
    from_start: int = eqx.field(static=True)
    """So many of them play whole episodes. The rest restart from places, and are not counted."""
    period: int = eqx.field(static=True)
    max_steps: int = eqx.field(static=True)
    """An episode is truncated here."""

    def __init__(self, settings: Settings, spec: TaskSpec) -> None:
        self.goals, self.spec = settings.goals, spec
        scripts = settings.controller.kind == "scripted"
        self.scripted = (*(scripts and goal.scripted for goal in spec.goals), False)
        levels: list[Level] = []
        for goals in _goals_by_level(settings, spec):
            levels.append(_level(goals, levels[-1] if levels else None, settings, spec))
        self.levels = tuple(levels)
        training = settings.training
        self.envs, self.period, self.max_steps = training.envs, training.period, training.max_steps
        self.from_start = training.envs - int(training.restarts * training.envs)

    @property
    def own_goal(self) -> int:
        return len(self.spec.goals)

    @property
    def choice_limit(self) -> int | None:
        return self.spec.choice_limit if self.goals.hierarchy else None

    @property
    def cap(self) -> int | None:
        """Where episodes are truncated, unless that is the task's own time limit."""
        return None if self.max_steps == self.spec.max_steps else self.max_steps

    def deployed(self, learning: tuple[Learning | None, ...]) -> tuple[Network | None, ...]:
        """The networks to evaluate and to use."""
        pairs = zip(self.levels, learning, strict=True)
        return tuple(own and level.learner.deployed(own) for level, own in pairs)

    @property
    def noise_widths(self) -> list[int]:
        """Uniform numbers per level and step: one to explore, the rest to choose."""
        return [level.learns * (1 + level.distribution.width) for level in self.levels]


def _goals_by_level(settings: Settings, spec: TaskSpec) -> list[tuple[int, ...]]:
    """The top level pursues the task's own reward, and the others may."""
    own, heights = (len(spec.goals),), goal_heights(settings, spec)
    below_top = range(max(heights) + 1 if settings.goals.hierarchy else 0)
    named = [tuple(np.flatnonzero(np.equal(heights, height)).tolist()) for height in below_top]
    return [*(goals + own * settings.goals.own_goal for goals in named), own]


def _menu(goal: int, below: Level, spec: TaskSpec) -> tuple[bool, ...]:
    names = spec.goal_names
    over = spec.goals[goal].over if goal < len(spec.goals) else names
    return tuple(names[under] in over for under in below.goals)


def _level(
    goals: tuple[int, ...], below: Level | None, settings: Settings, spec: TaskSpec
) -> Level:
    name = "controller" if below is None else "meta"
    own: LevelSettings = getattr(settings, name)
    distribution = over_actions(spec.actions) if below is None else Categorical(len(below.goals))
    widths = {
        "observation": 0,
        "choice": distribution.width + (below is not None),
        "goals": 2 * len(spec.goals),
        "memory below": output_size(below.settings) if below and below.learns else 0,
    }
    training = settings.training
    longest = (below is not None and spec.choice_limit) or training.max_steps
    return Level(
        learner=LEARNERS[own.learner](
            own, distribution, len(spec.goals) in goals, training.envs, training.period, longest
        ),
        goals=goals,
        menus=tuple(_menu(goal, below, spec) for goal in goals) if below else (),
        learns=name in learning_levels(settings, spec),
        parts=spec.parts if "observation" in own.sees else (),
        context=sum(widths[seen] for seen in widths if seen in own.sees),
    )


def _trace_floats(record: type[msgspec.Struct]) -> None:
    """Make a record a tree whose leaves are its floats, so that changing one compiles nothing."""
    fields = msgspec.structs.fields(record)
    traced = [field.name for field in fields if isinstance(field.default, float)]
    fixed = [field.name for field in fields if field.name not in (*traced, "start_from")]

    def flatten(settings: Any) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(settings, n) for n in traced], tuple(getattr(settings, n) for n in fixed)

    def unflatten(constants: tuple[Any, ...], leaves: Any) -> Any:
        return record(**dict(zip([*traced, *fixed], [*leaves, *constants], strict=True)))

    jax.tree_util.register_pytree_node(record, flatten, unflatten)


for _record in (LevelSettings, ControllerSettings, GoalSettings):
    _trace_floats(_record)
