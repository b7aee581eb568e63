"""Each learner, trained through each driver on tasks whose answers are known."""

import dataclasses

import equinox as eqx
import jax
import numpy as np
import pytest
from probes import (
    Fork,
    Line,
    Treadmill,
    batch_of,
    fork_task,
    randomised,
    slow,
    stored_state,
    train,
    transitions_in,
)

from subgoal import Task
from subgoal.training.learning import update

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


def latest(run, height=0, steps=3):
    """A level's learner, its state, and a batch of its latest steps."""
    state, level = stored_state(run), run.agent.levels[height]
    buffer = jax.tree.map(jax.numpy.asarray, state.experience.buffers[height])
    trace = buffer.trace(
        np.arange(run.agent.envs), buffer.written + np.arange(-steps - 1, 0)[:, None], 1
    )
    return level.learner, state.levels[height], batch_of(level, trace)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("learner", ["ppo", slow("actor-critic"), "q"])
@pytest.mark.parametrize(("lasts", "value"), [(99, 10), (1, 1)])
def test_truncation_bootstraps_and_termination_does_not(learner, driver, lasts, value):
    budget = 5000 if lasts > 1 else 1500
    run = train(Task(Treadmill(lasts)), "ppo", settings(learner, driver), steps=budget)
    own, state, batch = latest(run)
    values = own.evaluate(state.params, batch)[1]
    if learner == "ppo":
        values = state.learner_state.popart.denormalise(values)
    if learner == "q":
        values = own.q_values(state.params, batch)
    assert float(values.mean()) == pytest.approx(value, rel=0.06)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_truncated_episode_keeps_its_last_observation_and_a_reset_is_no_step(driver):
    run = train(Task(Treadmill(shows_clock=True)), "ppo", settings("q", driver), steps=100)
    buffer = stored_state(run).experience.buffers[0]
    trace = jax.tree.map(lambda leaf: leaf[:12, :1], transitions_in(buffer))
    assert trace.frames[0].argmax(axis=-1).ravel().tolist() == [0, 1, 2, 3, 4, 5] * 2
    assert trace.valid.ravel().tolist() == [1, 1, 1, 1, 1, 0] * 2
    assert batch_of(run.agent.levels[0], trace).discount[4].item() == pytest.approx(0.9)
    (result,) = run.summary.seeds
    assert result.steps == transitions_in(buffer).feedback.gains[: buffer.written[0]].sum()
    assert 100 <= result.steps < 100 + 16
    assert set(run.metrics()["length"]) == {5}


@pytest.mark.parametrize("driver", ["compiled", slow("host")])
@pytest.mark.parametrize("learner", [name if name == "ppo" else slow(name) for name in LEARNERS])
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
    learner, state, batch = latest(run)
    raised = jax.tree.map(
        lambda x: x + 50 * (np.arange(3) == 2) if x.shape == (3,) else x, state.learner_state
    )
    assert raised.heads.policy(learner.features(raised, batch)).argmax(axis=-1).min() == 2
    assert learner.q_values(raised, batch).argmax(axis=-1).max() < 2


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
        learner, state, batch = latest(run, height, steps)
        replayed = batch.log_probability(learner.evaluate(state.params, batch)[0])
        assert (
            np.abs(replayed - batch.trace.log_probability[:-1, :, None])[batch.loss_mask].max()
            < 1e-3
        )
    # A uniform policy would pass whatever the memory held.
    assert np.ptp(latest(run, 0, 30)[2].trace.log_probability) > 0.1


@pytest.mark.slow
def test_a_q_learner_replays_with_the_memory_that_it_acted_with():
    waiting = {"training.envs": 4, "controller.replay_start": 5000}
    run = train("gridworld", "drqn", waiting, steps=200)
    learner, state, batch = latest(run, steps=12)
    # Nothing has been learned yet, so the body is the one that acted. Its heads are still blank.
    params = eqx.tree_at(
        lambda own: own.weights.heads, state.params, randomised(state.params.heads)
    )
    replayed = learner.q_values(params, batch)
    for time in (1, 6, 11):
        from_here = jax.tree.map(lambda leaf, time=time: leaf[time:], batch)
        assert np.allclose(learner.q_values(params, from_here)[0], replayed[time], atol=1e-4)
    cleared = dataclasses.replace(batch, trace=batch.trace._replace(memory=None))
    assert not np.allclose(learner.q_values(params, cleared), replayed, atol=1e-2)


@pytest.mark.parametrize("agent", ["rh-ppo", slow("rh-reinforce"), slow("hdrqn-v1")])
@pytest.mark.parametrize("finished", [0, 1])
@pytest.mark.slow
def test_a_batch_with_no_finished_option_or_just_one_leaves_the_weights_finite(agent, finished):
    run = train("corridor", agent, {"training.envs": 1}, steps=1)
    (_, before), experience, _ = stored_state(run)
    (below, buffer), written = experience.buffers, np.int32([finished + 1])
    buffer = dataclasses.replace(buffer, written=written, finished=written)
    given = before._replace(cursor=np.int32([0])), experience._replace(buffers=(below, buffer))
    updated, metrics = update(run.agent, 1, *given, jax.random.key(0))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(updated))
    assert np.isfinite(metrics.means()["loss"])


def test_ppo_as_published_learns():
    run = train(Task(Line), "ppo-published", steps=8000)
    assert run.summary.seeds[0].length == 4
