"""Each learner, trained through each driver on tasks whose answers are known."""

import equinox as eqx
import jax
import numpy as np
import pytest
from probes import Fork, Line, Treadmill, fork_task, randomised, slow, stored_state, train

from subgoal import Task
from subgoal.learners.learner import evaluate, logits_of
from subgoal.learners.q_learning import q_values

DRIVERS = ["compiled", "host"]
SMALL = {
    "controller.memory": "none",
    "controller.layers": [8],
    "controller.head_layers": [],
    "controller.gamma": 0.9,
    "controller.learning_rate": 0.02,
    "training.envs": 4,
    "training.period": 4,
}
LEARNERS = {
    "ppo": {"controller.trace_length": 4},
    "actor-critic": {},
    "reinforce": {},
    "q": {
        "controller.trace_length": 1,
        "controller.replay": 400,
        "controller.replay_start": 16,
        "controller.target_rate": 0.5,
    },
}


def settings(learner, driver):
    chosen = {"controller.learner": learner, "training.driver": driver}
    return SMALL | LEARNERS[learner] | chosen


def latest_trace(run, height=0, steps=3):
    state = stored_state(run)
    ring = jax.tree.map(jax.numpy.asarray, state.experience.rings[height])
    trace = run.agent.levels[height].learner.read(ring, ring.written - steps - 1, steps)
    return state.learning[height], trace


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("learner", ["ppo", slow("actor-critic"), "q"])
@pytest.mark.parametrize(("lasts", "value"), [(99, 10), (1, 1)])
def test_truncation_bootstraps_and_termination_does_not(learner, driver, lasts, value):
    budget = 5000 if lasts > 1 else 1500
    run = train(Task(Treadmill(lasts)), "ppo", settings(learner, driver), steps=budget)
    learning, trace = latest_trace(run)
    values = evaluate(learning.network, trace).values
    if learner == "ppo":
        values = learning.extra.scale.restore(values)
    if learner == "q":
        values = q_values(learning.network, trace)
    assert float(values.mean()) == pytest.approx(value, rel=0.06)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_truncated_episode_keeps_its_last_observation_and_a_reset_is_no_step(driver):
    run = train(Task(Treadmill(shows_clock=True)), "ppo", settings("q", driver), steps=100)
    ring = stored_state(run).experience.rings[0]
    rows = jax.tree.map(lambda leaf: leaf[:12, 0], ring.rows)
    assert rows.inputs.frames[0].argmax(axis=-1).ravel().tolist() == [0, 1, 2, 3, 4, 5] * 2
    assert rows.teaches.ravel().tolist() == [1, 1, 1, 1, 1, 0] * 2
    assert rows.discount[5, 0] == pytest.approx(0.9)
    (result,) = run.summary.seeds
    assert result.steps == ring.rows.reward[: ring.written[0]].sum()
    assert 100 <= result.steps < 100 + 16
    assert set(run.metrics()["length"]) == {5}


@pytest.mark.parametrize("driver", ["compiled", slow("host")])
@pytest.mark.parametrize("learner", LEARNERS)
def test_one_observation_gets_a_different_action_per_goal_and_no_unavailable_one(learner, driver):
    meta = {"meta.memory": "none", "meta.layers": [], "meta.head_layers": [], "meta.entropy": 9}
    both = settings(learner, driver) | meta | {"meta.trace_length": 4, "goals.own_goal": False}
    run = train(fork_task(), "h-ppo", both, episodes=1200)
    policy, allowed = run.policy(), {"allowed": [True, True, False]}
    for goal, action in [("left", 0), ("right", 1)]:
        policy.reset()
        assert policy.act(np.ones(1), allowed, lambda _, goal=goal: goal, reached=[]) == action
    metrics = run.metrics()
    assert metrics["return"].max() == metrics["chosen/never"].max() == 0


def test_q_targets_never_maximise_over_a_masked_action():
    run = train(Task(Fork(), action_mask="allowed"), "ppo", settings("q", "compiled"), steps=50)
    learning, trace = latest_trace(run)
    raised = jax.tree.map(
        lambda x: x + 50 * (np.arange(3) == 2) if x.shape == (3,) else x, learning.extra
    )
    assert evaluate(raised, trace).preferences.argmax(axis=-1).min() == 2
    assert q_values(raised, trace).argmax(axis=-1).max() < 2


@pytest.mark.parametrize("driver", [slow("compiled"), "host"])
def test_a_trace_replayed_before_any_update_has_ratio_1(driver):
    base = {"training.driver": driver, "training.envs": 4, "goals.timeout": 3}
    trained = train("gridworld", settings=base | {"controller.learning_rate": 0.02}, steps=1500)
    # Its controller is frozen and its meta-controller is never due, so nothing is updated.
    waiting = {"controller.start_from": str(trained.path), "controller.frozen": True}
    waiting |= {"meta.batch": 9999, "meta.trace_length": 99}
    # A step then teaches only the goal that it was taken for.
    waiting |= {"controller.all_goals": False}
    run = train("gridworld", settings=base | waiting, steps=200)
    for height, steps in [(0, 30), (1, 12)]:
        learning, trace = latest_trace(run, height, steps)
        logits = logits_of(evaluate(learning.network, trace), trace)
        choices = run.agent.levels[height].distribution
        replayed = choices.log_probability(logits, trace.choice[:, :, None])
        assert np.abs(replayed - trace.log_probability[:, :, None])[trace.teaches].max() < 1e-3
    # A uniform policy would pass whatever the memory held.
    assert np.ptp(latest_trace(run, 0, 30)[1].log_probability) > 0.1


def test_a_q_learner_replays_with_the_memory_that_it_acted_with():
    waiting = {"training.envs": 4, "controller.replay_start": 5000}
    run = train("gridworld", "drqn", waiting, steps=200)
    learning, trace = latest_trace(run, steps=12)
    # Nothing has been learned yet, so the body is the one that acted. Its heads are still blank.
    network = eqx.tree_at(
        lambda own: own.preferences, learning.network, randomised(learning.network.preferences)
    )
    replayed = q_values(network, trace)
    for time in (1, 6, 12):
        from_here = jax.tree.map(lambda leaf, time=time: leaf[time:], trace)
        assert np.allclose(q_values(network, from_here)[0], replayed[time], atol=1e-4)
    assert not np.allclose(q_values(network, trace._replace(memory=None)), replayed, atol=1e-2)


@pytest.mark.parametrize("agent", ["rh-ppo", slow("rh-reinforce"), slow("hdrqn-v1")])
@pytest.mark.parametrize("finished", [0, 1])
def test_a_batch_with_no_finished_option_or_just_one_leaves_the_weights_finite(agent, finished):
    run = train("corridor", agent, {"training.envs": 1}, steps=1)
    state, learner = stored_state(run), run.agent.levels[1].learner
    ring = state.experience.rings[1]
    written = np.int32([finished + 1])
    ring = jax.device_put(ring._replace(written=written, finished=written))
    learning = state.learning[1]._replace(learned=np.int32([0]))
    updated = jax.jit(type(learner).update)(learner, learning, ring, jax.random.key(0))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(updated))


def test_ppo_as_published_learns():
    run = train(Task(Line), "ppo-published", steps=8000)
    assert run.summary.seeds[0].length == 4
