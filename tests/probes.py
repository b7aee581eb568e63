"""Tiny environments whose right answers can be worked out by hand, and ways to look inside."""

from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import subgoal
from subgoal.agents.spec import AgentSpec
from subgoal.learners.batch import relabel
from subgoal.networks.inputs import InputSpec
from subgoal.runs.checkpoint import Checkpoint
from subgoal.runs.plan import make_plan
from subgoal.tasks.converting import Converter
from subgoal.tasks.spaces import pick
from subgoal.training.runtime import make_driver

ROOT = Path(__file__).parent.parent
QUIET = {"run.evaluations": 0, "run.evaluation_episodes": 16}


def slow(*values):
    """A further case of a costly test, which runs only with `-m slow`."""
    return pytest.param(*values, marks=pytest.mark.slow)


def train(task, agent="rh-ppo", settings=(), **keywords):
    return subgoal.train(task, agent, settings=QUIET | dict(settings), progress=False, **keywords)


def build(task, agent="rh-ppo", settings=()):
    """An agent and its driver, untrained."""
    plan = make_plan(task, agent, settings=dict(settings))
    built = AgentSpec(plan.settings, plan.manifest.spec)
    return built, make_driver(plan.task, built, plan.settings, plan.step_seconds)


def stored_state(run, seed=0):
    shapes = make_driver(run.task, run.agent, run.settings, 0).shapes
    with Checkpoint(run.path) as saved:
        return saved.read(seed, shapes, run.agent)


def transitions_in(buffer):
    return buffer.unpack(buffer.frames, buffer.fields)


def features(parts, observation):
    """What the first layer of a network gets."""
    frames = tuple(Converter(part).read([pick(observation, part.path)]) for part in parts)
    return np.asarray(InputSpec(tuple(parts), 1, 0).read(frames, np.zeros(0)).flat())


def batch_of(level, trace):
    """A trace as its level's learner gets it, before any rewards."""
    settings = level.settings
    return relabel(trace, level.spec, settings.gamma, settings.semi_markov, level.learner.all_goals)


def randomised(networks, seed=0):
    """New heads are all zeros, which would hide most mistakes."""
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: x + np.float32(0.3 * rng.standard_normal(x.shape)), networks)


class Treadmill(subgoal.JaxEnv):
    """Pays 1 on every step, until the time limit or for `lasts` steps. May show the step."""

    observation_space = gym.spaces.Box(0, 1, (6,), np.float32)
    action_space = gym.spaces.Discrete(2)
    max_steps = 5

    def __init__(self, lasts=99, shows_clock=False):
        self.lasts, self.shows_clock = lasts, shows_clock

    def reset(self, key):
        return jnp.int32(0)

    def step(self, state, action, key):
        return subgoal.Outcome(state + 1, 1.0, state + 1 >= self.lasts)

    def observe(self, state):
        return jax.nn.one_hot(state * self.shows_clock, 6)


class Fork(subgoal.JaxEnv):
    """One observation and three actions. The last pays most, and is masked. Ends after a step."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(3)
    max_steps = 1

    def reset(self, key):
        return jnp.int32(-1)

    def step(self, state, action, key):
        return subgoal.Outcome(action, 9.0 * (action == 2), True)

    def observe(self, state):
        return jnp.ones(1)

    def facts(self, state):
        return {"took": state, "allowed": jnp.array([True, True, False])}


def fork_task():
    goals = [
        subgoal.Goal(name, reached=lambda _, info, n=n: info["took"] == n)
        for n, name in enumerate(["left", "right"])
    ]
    never = subgoal.Goal("never", lambda _, info: info["took"] == 7, available=lambda *_: False)
    return subgoal.Task(Fork(), [*goals, never], action_mask="allowed")


class Line(gym.Env):
    """Walk right from cell 0 to cell 4. A plain environment for tests to vary."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gym.spaces.Discrete(5)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.moves = 0
        return self.observe(), {}

    def step(self, action):
        self.cell, self.moves = max(0, self.cell + (1 if action == 1 else -1)), self.moves + 1
        return self.observe(), float(self.cell == 4), self.cell == 4, self.moves >= 20, {}

    def observe(self):
        return self.cell

    def render(self):
        return np.eye(5, dtype=np.uint8)[self.cell][None, :, None].repeat(3, 2) * 255


def line_task(env=Line, **changes):
    goals = [subgoal.Goal("middle", reached=lambda _, info: info["cell"] == 2)]
    return subgoal.Task(env, **{"goals": goals, "facts": lambda env: {"cell": env.cell}} | changes)
