"""Each learner's arithmetic, against numbers worked by hand."""

import jax
import numpy as np
import pytest
from probes import Line, build, randomised

from subgoal import Task
from subgoal.learners.experience import Row
from subgoal.learners.ppo import clipped_objective
from subgoal.learners.q_learning import q_errors
from subgoal.learners.returns import advantages, one_step_errors, returns_to_go
from subgoal.learners.value_scale import ValueScale
from subgoal.networks.encoder import Inputs
from subgoal.networks.network import Network
from subgoal.settings.records import LevelSettings
from subgoal.training.state import new_learning


def column(*values):
    """One run with one goal."""
    return np.array(values, np.float32).reshape(-1, 1, 1)


def trace(reward, discount, teaches=(), choice=()):
    blank = Row(*[None] * len(Row._fields))
    return blank._replace(
        reward=column(*reward),
        discount=column(*discount),
        teaches=column(*teaches) > 0,
        choice=np.array(choice)[:, None],
    )


def test_returns_stop_at_an_episodes_end_even_when_it_was_truncated():
    rows = trace([0, 1, 2, 0, 8], [0, 0.5, 0.5, 0.5, 0], teaches=[1, 1, 0, 1, 0])
    assert returns_to_go(rows).ravel()[np.array([0, 1, 3])].tolist() == [1 + 0.5 * 2, 2, 8]


def test_a_one_step_error_bootstraps_unless_the_discount_is_zero():
    errors = one_step_errors(column(3, 5, 7), trace([0, 1, 1], [0, 0.9, 0]))
    assert errors.ravel().tolist() == pytest.approx([1 + 4.5 - 3, 1 - 5])


def test_advantages_are_cut_by_a_step_that_does_not_teach_and_thinned_by_a_light_one():
    errors, discounts = column(1, 2, 4, 8), column(0.5, 0.5, 0.5, 0.5)
    on_policy = advantages(errors, discounts, column(1, 1, 1, 1), decay=0.5)
    assert on_policy.ravel().tolist() == [1 + 3.5 / 4, 2 + 6 / 4, 4 + 8 / 4, 8]
    weighted = advantages(errors, discounts, column(1, 0.5, 2, 0), decay=1)
    assert weighted.ravel().tolist() == [1 + 0.5 * 0.5 * 4, 2 + 0.5 * 4, 4, 8]


def test_clipping_only_ever_lowers_the_objective():
    ratios, gains = np.array([1.5, 1.5, 0.5, 0.5]), np.array([2, -2, 2, -2])
    assert clipped_objective(ratios, gains, 0.2).tolist() == pytest.approx([2.4, -3, 1, -2 / 1.2])


@pytest.mark.parametrize(("double", "next_value"), [(True, 10), (False, 30)])
def test_double_q_learning_values_the_online_networks_choice(double, next_value):
    q = np.float32([[1, 2], [5, 4]])[:, None, None]
    target_q = np.float32([[0, 0], [10, 30]])[:, None, None]
    errors = q_errors(q, target_q, trace([0, 1], [0, 0.5], [1, 1], choice=[1, 0]), double)
    assert errors.item() == 1 + 0.5 * next_value - 2


@pytest.mark.parametrize(
    ("second_choice", "target"), [(1, 1 + 0.5 * (2 + 0.5 * 8)), (0, 1 + 0.5 * 4)]
)
def test_q_targets_look_ahead_only_past_greedy_choices(second_choice, target):
    q = np.float32([[0, 0], [3, 4], [8, 7]])[:, None, None]
    rows = trace([0, 1, 2], [0, 0.5, 0.5], [1, 1, 1], choice=[0, second_choice, 0])
    assert q_errors(q, q, rows, double=True, decay=1)[0].item() == target


def test_rescaling_values_leaves_their_meaning_alone():
    settings = LevelSettings(memory="none", layers=())
    network = randomised(Network(np.random.default_rng(0), settings, (), 3, 1, 2, True))
    before = ValueScale(*np.float32([[2], [4], [1], [0]]))
    after = before.follow(column(100, 300, 9e9), column(1, 1, 0), column(0, -50, 9e9))
    assert [leaf.item() for leaf in after] == [200, 100**2, 50, 1]
    hidden = np.float32([0.3, -1, 2])
    meant = before.restore(network.values(hidden)).item()
    assert after.restore(before.hand_over(network, after).values(hidden)).item() == pytest.approx(
        meant, abs=1e-3
    )


def test_the_published_clip_is_symmetric():
    clipped = clipped_objective(np.array([1.5, 0.5]), np.array([2, -2]), 0.2, adaptive=False)
    assert clipped.tolist() == pytest.approx([2.4, -1.6])


@pytest.mark.parametrize(("agent", "widened"), [("ppo", 4**0.4), ("ppo-published", 1)])
def test_ppos_targets_for_three_steps(agent, widened):
    """Every value is 2, and the two actions have chances 0.8 and 0.2."""
    settings = {"controller.trace_decay": 0.5, "controller.clip": 0.2}
    built, _ = build(Task(Line), agent, settings)
    (learning,), learner = new_learning(built, 0), built.levels[0].learner
    network = jax.tree.map(np.zeros_like, learning.network)
    network.preferences.output.bias[...] = np.log([0.8, 0.2])
    scale = learning.extra.scale._replace(centre=np.float32([2]))
    learning = learning._replace(network=network, extra=learning.extra._replace(scale=scale))
    rows = trace([0, 1, 0, 4], [0, 0.5, 0.5, 0], [1, 1, 1, 0], [1, 0, 0, 0])._replace(
        inputs=Inputs((np.zeros((4, 1, 1), "int32"),), np.zeros((4, 1, 0))),
        first=np.zeros((4, 1), bool),
        # The last action was four times less likely when it was taken.
        log_probability=np.log([[0.2], [0.8], [0.2], [1]]),
    )
    targets = jax.tree.map(np.ravel, jax.jit(type(learner).targets)(learner, learning, rows))
    # The errors are 1 + 1 - 2, 0 + 1 - 2 and 4 - 2, and each step back quarters them.
    assert targets.advantage == pytest.approx([-0.125, -0.5, 2])
    assert targets.value == pytest.approx([1.875, 1.5, 4])
    assert targets.weight == pytest.approx([1, 1, 2])
    assert targets.log_probability == pytest.approx(np.log([0.2, 0.8, 0.8]))
    assert targets.clip == pytest.approx([0.2 * widened, 0.2, 0.2])
