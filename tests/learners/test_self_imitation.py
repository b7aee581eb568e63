import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, strategies as st

from subgoal.learners.self_imitation import Highlights, recalled_places

KEY, RECALLED = jax.random.key(0), recalled_places(envs=4, minibatches=2)


@jax.jit
def mix_and_admit(highlights, new):
    trace = highlights.mix_into(jnp.stack([new, new]), RECALLED, KEY)
    return highlights.after(trace, trace[0], RECALLED, KEY)


@given(st.permutations(range(1, 11)))
def test_the_traces_with_the_highest_priorities_are_the_ones_kept(priorities):
    # Each trace is two rows that repeat its priority, so that a mix-up shows.
    old, new = jnp.array(priorities[:6], float), jnp.array(priorities[6:], float)
    kept = mix_and_admit(Highlights(jnp.stack([old, old], 1), old), new)
    assert sorted(kept.priorities.tolist()) == [5, 6, 7, 8, 9, 10]
    assert kept.traces.T.tolist() == [kept.priorities.tolist()] * 2


def test_each_minibatch_gets_a_kept_trace_and_empty_slots_are_drawn_last():
    highlights = Highlights(jnp.arange(5)[:, None], jnp.array([0, 1e-6, 0, 9, 0]))
    mixed = highlights.mix_into(np.array([[10, 11, 12, 13]]), RECALLED, KEY)
    assert mixed.tolist() == [[10, 11, 3, 12, 13, 1]]
