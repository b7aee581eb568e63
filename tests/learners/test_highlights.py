import jax
import jax.numpy as jnp
from hypothesis import given
from hypothesis import strategies as st

from subgoal.learners.highlights import Highlights

admit = jax.jit(Highlights.admit)


@given(st.permutations(range(1, 11)))
def test_the_most_surprising_traces_are_the_ones_kept(surprises):
    # Each trace is two rows that repeat its surprise, so that a mix-up shows.
    old, new = jnp.array(surprises[:6], float), jnp.array(surprises[6:], float)
    kept = admit(Highlights(jnp.stack([old, old], 1), old), jnp.stack([new, new]), new)
    assert sorted(kept.surprises.tolist()) == [5, 6, 7, 8, 9, 10]
    assert kept.traces.T.tolist() == [kept.surprises.tolist()] * 2


def test_empty_slots_are_drawn_last_and_none_twice():
    highlights = Highlights(jnp.arange(5)[:, None], jnp.array([0, 1e-6, 0, 9, 0]))
    slots, traces = highlights.draw(2, jax.random.key(0))
    assert sorted(slots.tolist()) == [1, 3]
    assert traces.tolist() == [slots.tolist()]
