"""What learners read back is what was written, however the ring wraps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subgoal.learners.experience import Ring, Row
from subgoal.learners.learner import Learning
from subgoal.learners.ppo import PPO
from subgoal.learners.q_learning import QLearning
from subgoal.networks.distributions import Categorical
from subgoal.networks.encoder import Inputs
from subgoal.settings.records import LevelSettings

ENVS, PERIOD, EPISODE_ROWS = 2, 3, 5
append = jax.jit(Ring.append)


def numbered_row(numbers):
    """Its frame and its choice are its number. Episodes have five rows."""
    numbers, one = np.int32(numbers), np.ones((ENVS, 1), np.float32)
    age = numbers % EPISODE_ROWS
    last, inputs = age == EPISODE_ROWS - 1, Inputs((numbers[:, None],), one)
    return Row(
        inputs, None, age == 0, last, age, one, one, ~last[:, None], None, numbers, one[:, 0]
    )


def write(ring, valid):
    return append(ring, numbered_row(ring.written), np.array(valid))


def setup(kind, **settings):
    learner = kind(LevelSettings(**settings), Categorical(2), True, ENVS, PERIOD, 99)
    rows = jax.tree.map(
        lambda x: jnp.zeros((learner.capacity, *x.shape), x.dtype), numbered_row([0, 0])
    )
    return learner, Ring(rows, jnp.zeros(ENVS, int), jnp.zeros(ENVS, int))


writes = st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60)
draw_runs = jax.jit(QLearning.draw_runs)
latest, due = jax.jit(PPO.latest), jax.jit(PPO.due)


@given(writes)
def test_a_replayed_run_never_joins_new_data_to_old_nor_stacks_across_episodes(pattern):
    learner, ring = setup(QLearning, replay=12 * ENVS, trace_length=3, frames=3)
    for valid in pattern:
        ring = write(ring, valid)
    draws = np.float32([np.repeat([0, 0.5], 30), np.tile(np.linspace(0, 0.999, 30), 2)])
    runs = jax.device_get(draw_runs(learner, ring, draws))
    for step, run in np.argwhere(runs.teaches[:-1, :, 0]):
        number = runs.choice[step, run]
        assert runs.choice[step + 1, run] == number + 1 < ring.written[run // 30]
        start = number - number % EPISODE_ROWS
        assert runs.inputs.frames[0][step, run].tolist() == [
            max(start, number - n) for n in (2, 1, 0)
        ]
    assert runs.teaches.any() == (ring.written.max() > 1)


def test_warming_up_spares_the_steps_after_a_cleared_memory():
    learner, ring = setup(QLearning, replay=99, trace_length=3, warm_up=2)
    for _ in range(10):
        ring = write(ring, [True, True])
    runs = learner.draw_runs(ring, np.float32([[0, 0, 0], [0, 1.5 / 7, 4.5 / 7]]))
    assert runs.choice[0].tolist() == [0, 1, 4]
    assert runs.teaches[:-1, :, 0].T.tolist() == [[1, 1, 1], [0, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("batch", [1, 6])
@given(writes)
def test_ppo_learns_from_each_step_once_however_it_straddles_periods(batch, pattern):
    learner, ring = setup(PPO, trace_length=2, batch=batch)
    learning, taught = Learning(None, None, jnp.zeros(ENVS, int), None), [[], []]
    for tick, valid in enumerate(pattern, 1):
        ring = write(ring, valid)
        while tick % PERIOD == 0 and due(learner, learning, ring):
            trace, learned = jax.device_get(latest(learner, learning, ring))
            learning = learning._replace(learned=learned)
            for step, env in np.argwhere(trace.teaches[:-1, :, 0]):
                assert trace.choice[step + 1, env] == trace.choice[step, env] + 1
                taught[env].append(trace.choice[step, env])
    for env, reached in enumerate(learning.learned.tolist()):
        assert taught[env] == [n for n in range(reached) if n % EPISODE_ROWS != EPISODE_ROWS - 1]
        assert ring.written[env] - reached <= 2 + PERIOD
