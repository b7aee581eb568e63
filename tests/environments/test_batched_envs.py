"""Both drivers' environments keep to one interface."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from probes import Treadmill, build

import subgoal
from subgoal import Task
from subgoal.agents.timestep import Action, unpack
from subgoal.training.state import new_state

MOVE, WAIT, STOP = range(3)


def batch_for(env, driver, envs):
    """A function from what each environment is told to do, to the time step that follows."""
    agent, made = build(Task(env), "ppo", {"training.driver": driver, "training.envs": envs})
    if driver == "compiled":
        batch = new_state(agent, 0, made.shapes).envs
        advance = jax.jit(type(batch).step)
    else:
        batch = made.make_batch(made.recipe, envs, 1)
        batch.seed(range(envs))
        advance = type(batch).step

    def step(told):
        nonlocal batch
        nothing = np.zeros(envs, "int32")
        batch, readings = advance(
            batch, Action(nothing, nothing, np.equal(told, WAIT), np.equal(told, STOP))
        )
        return unpack(agent.task, jax.device_get(readings))

    return step


@pytest.mark.parametrize("driver", ["compiled", "host"])
def test_an_environment_resets_itself_after_its_last_step_unless_it_is_told_to_wait(driver):
    step = batch_for(Treadmill(lasts=2, shows_clock=True), driver, envs=3)
    script = [[MOVE] * 3, [MOVE] * 3, [MOVE, MOVE, STOP], [MOVE, WAIT, WAIT], [MOVE] * 3]
    steps = [step(told) for told in script]

    def history(read):
        return np.array([read(each) for each in steps]).T.tolist()

    clocks = history(lambda now: now.observation[0].argmax(-1))
    assert clocks == [[0, 1, 2, 0, 1], [0, 1, 2, 2, 0], [0, 1, 0, 0, 1]]
    assert history(lambda now: now.first) == [[1, 0, 0, 1, 0], [1, 0, 0, 0, 1], [1, 0, 1, 0, 0]]
    assert history(lambda now: now.moved) == [[0, 1, 1, 0, 1], [0, 1, 1, 0, 0], [0, 1, 0, 0, 1]]
    assert history(lambda now: now.terminated)[0] == [0, 0, 1, 0, 0]


class Lottery(subgoal.JaxEnv):
    """Shows the number that its reset drew, ends by chance, and counts the resets computed."""

    observation_space = gym.spaces.Box(0, 1, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)
    max_steps = 1000

    def __init__(self, computed):
        self.note = lambda draws: computed.append(draws)

    def reset(self, key):
        jax.debug.callback(self.note, draws := jax.random.uniform(key, (2,)))
        return draws

    def step(self, state, action, key):
        return subgoal.Outcome(state, 0.0, jax.random.uniform(key) < 0.05)

    def observe(self, state):
        return state


def test_resets_are_computed_about_as_often_as_episodes_end_and_none_is_used_twice():
    step = batch_for(Lottery(computed := []), "compiled", envs=32)
    computed.clear()
    steps = [step([MOVE] * 32) for _ in range(300)]
    starts = np.concatenate([each.observation[0][each.first] for each in steps])
    assert 400 < len(starts) == len(np.unique(starts, axis=0))
    assert len(starts) <= len(computed) < 1.2 * len(starts)


class Kneaded(Lottery):
    """Its reset has no side effect, so the compiler is free to move it."""

    def __init__(self):
        pass

    def reset(self, key):
        draws = jax.random.uniform(key, (64,))
        with jax.named_scope("kneading"):
            return jax.nn.sigmoid(draws @ np.tri(64, 2))


def test_the_compiler_does_not_move_a_reset_to_where_it_runs_on_every_step():
    agent, made = build(Task(Kneaded()), "ppo", {"training.driver": "compiled"})
    _, experience, batch = new_state(agent, 0, made.shapes)
    action = experience.carry.action
    program = jax.jit(type(batch).step).lower(batch, action).compile().as_text()
    called, always_run = program.split("\nENTRY")
    assert "kneading" in called
    assert "kneading" not in always_run
