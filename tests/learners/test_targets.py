"""Each learner's arithmetic, against numbers worked by hand."""

import jax
import numpy as np
import pytest
from probes import Line, build, randomised

from subgoal import Batch, QLearning, Task, Transition, gae, td_errors
from subgoal.learners.popart import PopArt
from subgoal.learners.ppo import clipped_objective
from subgoal.learners.q_learning import q_targets
from subgoal.learners.returns import explained_variance, returns_to_go
from subgoal.learners.spec import Progress
from subgoal.networks.distributions import mask_logits
from subgoal.training.state import new_train_states


def column(*values):
    """One run with one goal."""
    return np.array(values, np.float32).reshape(-1, 1, 1)


def steps(reward, discount, loss_mask=(), choice=(), log_probability=(), spec=None):
    trace = Transition(*[None] * len(Transition._fields))._replace(
        choice=np.array(choice)[:, None], log_probability=np.array(log_probability)[:, None]
    )
    return Batch(trace, column(*reward), column(*discount), column(*loss_mask) > 0, spec)


def test_returns_stop_at_an_episodes_end_even_when_it_was_truncated():
    batch = steps([1, 2, 0, 8], [0.5, 0.5, 0.5, 0], loss_mask=[1, 1, 0, 1])
    assert returns_to_go(batch).ravel()[np.array([0, 1, 3])].tolist() == [1 + 0.5 * 2, 2, 8]


def test_a_td_error_bootstraps_unless_the_discount_is_zero():
    errors = td_errors(column(3, 5, 7), steps([1, 1], [0.9, 0]))
    assert errors.ravel().tolist() == pytest.approx([1 + 4.5 - 3, 1 - 5])


def test_explained_variance_leaves_out_masked_steps_and_is_nan_for_a_constant_target():
    weights = column(1, 1, 0)
    assert explained_variance(column(0, 4, np.inf), column(5, 7, 9), weights) == 1 - 1 / 4
    assert np.isnan(explained_variance(column(0.3, 0.3, 9), column(5, 7, 9), weights))


def test_an_epsilon_greedy_choice_has_its_true_probability():
    learner = QLearning(epsilon_end=0.3, epsilon_span=1.0, replay_start=0)
    q = mask_logits(np.float32([1, 5, 2, 9]), np.array([True, True, True, False]))
    late = Progress(9, 9, 0.0, 9, stored=9)
    assert np.exp(learner.explore(q, late)) == pytest.approx([0.1, 0.8, 0.1, 0])
    assert np.exp(learner.explore(q, None)).tolist() == [0, 1, 0, 0]


def test_advantages_are_cut_by_a_step_that_does_not_teach_and_thinned_by_a_light_one():
    errors, discounts = column(1, 2, 4, 8), column(0.5, 0.5, 0.5, 0.5)
    on_policy = gae(errors, discounts, column(1, 1, 1, 1), decay=0.5)
    assert on_policy.ravel().tolist() == [1 + 3.5 / 4, 2 + 6 / 4, 4 + 8 / 4, 8]
    weighted = gae(errors, discounts, column(1, 0.5, 2, 0), decay=1)
    assert weighted.ravel().tolist() == [1 + 0.5 * 0.5 * 4, 2 + 0.5 * 4, 4, 8]


def test_clipping_only_ever_lowers_the_objective():
    ratios, gains = np.array([1.5, 1.5, 0.5, 0.5]), np.array([2, -2, 2, -2])
    assert clipped_objective(ratios, gains, 0.2).tolist() == pytest.approx([2.4, -3, 1, -2 / 1.2])


@pytest.mark.parametrize(("double", "next_value"), [(True, 10), (False, 30)])
def test_double_q_learning_values_the_online_networks_choice(double, next_value):
    q = np.float32([[1, 2], [5, 4]])[:, None, None]
    target_q = np.float32([[0, 0], [10, 30]])[:, None, None]
    target = q_targets(q, target_q, steps([1], [0.5], [1], choice=[1, 0]), double, decay=0)
    assert target.item() == 1 + 0.5 * next_value


@pytest.mark.parametrize(
    ("second_choice", "target"), [(1, 1 + 0.5 * (2 + 0.5 * 8)), (0, 1 + 0.5 * 4)]
)
def test_q_targets_look_ahead_only_past_greedy_choices(second_choice, target):
    q = np.float32([[0, 0], [3, 4], [8, 7]])[:, None, None]
    batch = steps([1, 2], [0.5, 0.5], [1, 1], choice=[0, second_choice, 0])
    assert q_targets(q, q, batch, double=True, decay=1)[0].item() == target


def test_rescaling_values_leaves_their_meaning_alone():
    agent, _ = build(Task(Line), "ppo", {"controller.layers": [3]})
    network = randomised(new_train_states(agent, 0)[0].params)
    before = PopArt(*np.float32([[2], [4], [1], [0]]))
    after = before.update(column(100, 300, 9e9), column(1, 1, 0), column(0, -50, 9e9))
    assert [leaf.item() for leaf in after] == [200, 100**2, 50, 1]
    features = np.float32([0.3, -1, 2])
    meant = before.denormalise(network.heads.value(features)).item()
    rescaled = before.preserve_outputs(network, after).heads.value(features)
    assert after.denormalise(rescaled).item() == pytest.approx(meant, abs=1e-3)


def test_the_published_clip_is_symmetric():
    clipped = clipped_objective(np.array([1.5, 0.5]), np.array([2, -2]), 0.2, adaptive=False)
    assert clipped.tolist() == pytest.approx([2.4, -1.6])


@pytest.mark.parametrize(("agent", "widened"), [("ppo", 4**0.4), ("ppo-published", 1)])
def test_ppos_targets_for_three_steps(agent, widened):
    """Every value is 2, and the two actions have chances 0.8 and 0.2."""
    settings = {"controller.trace_decay": 0.5, "controller.clip": 0.2}
    (level,) = build(Task(Line), agent, settings)[0].levels
    # The last action was four times less likely when it was taken.
    batch = steps(
        [1, 0, 4], [0.5, 0.5, 0], [1, 1, 1], [1, 0, 0, 0], np.log([0.2, 0.8, 0.2, 1]), level.spec
    )
    logits = np.broadcast_to(np.log([0.8, 0.2]), (4, 1, 1, 2))
    targets = jax.tree.map(np.ravel, level.learner.targets(logits, column(2, 2, 2, 2), batch))
    # The errors are 1 + 1 - 2, 0 + 1 - 2 and 4 - 2, and each step back quarters them.
    assert targets.advantage == pytest.approx([-0.125, -0.5, 2])
    assert targets.value == pytest.approx([1.875, 1.5, 4])
    assert targets.weight == pytest.approx([1, 1, 2])
    assert targets.old_log_probability == pytest.approx(np.log([0.2, 0.8, 0.8]))
    assert targets.clip == pytest.approx([0.2 * widened, 0.2, 0.2])
