"""What learners read back is what was written, however the ring wraps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st

from subgoal import InputSpec, LevelSpec, Replay, Rollouts, Transition
from subgoal.learners.buffer import ReplayBuffer

ENVS, PERIOD, EPISODE_ROWS = 2, 3, 5
KEY = jax.random.key(0)
append = jax.jit(ReplayBuffer.append)
sample = jax.jit(lambda sampler, *given: sampler.sample(*given), static_argnums=(0, 3))


def numbered(numbers):
    """Its frame and its choice are its number. Episodes have five transitions."""
    numbers = np.int32(numbers)
    step = numbers % EPISODE_ROWS
    last = step == EPISODE_ROWS - 1
    return Transition(*[None] * len(Transition._fields))._replace(
        frames=(numbers[:, None],),
        first=step == 0,
        last=last,
        episode_step=step,
        choice=numbers,
        valid=~last,
    )


def write(buffer, counts):
    return append(buffer, numbered(buffer.written), np.array(counts))


def setup(sampler, frames=1):
    spec = LevelSpec(None, 0, (0,), (), InputSpec((), frames, 0), None, ENVS, PERIOD, 99)
    one = jax.tree.map(lambda leaf: leaf[0, ...], numbered([0]))
    shapes = ReplayBuffer.shapes(one, sampler.capacity(spec), ENVS)
    return spec, jax.tree.map(jnp.zeros_like, shapes)


writes = st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60)


@given(writes)
def test_a_replayed_trace_never_joins_new_data_to_old_nor_stacks_across_episodes(pattern):
    spec, buffer = setup(sampler := Replay(size=12 * ENVS, length=3, batch=100), frames=3)
    for counts in pattern:
        buffer = write(buffer, counts)
    trace, _ = jax.device_get(sample(sampler, buffer, None, spec, KEY))
    for step, index in np.argwhere(trace.valid[:-1]):
        number = trace.choice[step, index]
        assert trace.choice[step + 1, index] == number + 1 < buffer.written.max()
        start = number - number % EPISODE_ROWS
        assert trace.frames[0][step, index].tolist() == [max(start, number - n) for n in (2, 1, 0)]
    assert trace.valid.any() == (buffer.written.max() > 1)


def test_burning_in_spares_the_steps_after_a_cleared_memory():
    spec, buffer = setup(sampler := Replay(size=99, length=3, batch=100, burn_in=2))
    for _ in range(10):
        buffer = write(buffer, [True, True])
    trace, _ = sample(sampler, buffer, None, spec, KEY)
    by_start = dict(zip(trace.choice[0].tolist(), trace.valid[:-1].T.tolist(), strict=True))
    assert [by_start[start] for start in (0, 1, 4)] == [[1, 1, 1], [0, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("batch", [1, 6])
@given(writes)
def test_rollouts_give_each_step_once_however_it_straddles_periods(batch, pattern):
    spec, buffer = setup(sampler := Rollouts(length=2, batch=batch))
    cursor, taught = np.zeros(ENVS, "int32"), [[], []]
    for tick, counts in enumerate(pattern, 1):
        buffer = write(buffer, counts)
        while tick % PERIOD == 0 and sampler.due(buffer, cursor):
            trace, cursor = jax.device_get(sample(sampler, buffer, cursor, spec, KEY))
            for step, env in np.argwhere(trace.valid[:-1]):
                assert trace.choice[step + 1, env] == trace.choice[step, env] + 1
                taught[env].append(trace.choice[step, env])
    for env, reached in enumerate(cursor.tolist()):
        assert taught[env] == [n for n in range(reached) if n % EPISODE_ROWS != EPISODE_ROWS - 1]
        assert buffer.written[env] - reached <= 2 + PERIOD
