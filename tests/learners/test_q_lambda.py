"""Q(λ): its targets, its replay, its counts, and what it learns."""

import dataclasses
import itertools

import gymnasium as gym
import jax
import numpy as np
import pytest
from agents import scripted
from agents.scripted import step
from probes import (
    ROOT,
    Line,
    Treadmill,
    batch_of,
    build,
    fork_task,
    randomised,
    slow,
    stored_state,
    train,
)

from subgoal import Batch, Goal, Hints, Task, Transition, UsageError
from subgoal.learners.q_lambda import _with_novelty, lambda_targets
from subgoal.learners.visits import key_of
from subgoal.networks.distributions import in_bins
from subgoal.networks.q_head import QHead, values_of
from subgoal.networks.trees import zeros_like
from subgoal.runs.plan import make_plan
from subgoal.tasks.actions import read_actions, to_env_action
from subgoal.tasks.spec import ArraySpec


def test_only_the_pursued_goal_looks_past_a_choice_that_is_not_its_best():
    # Both goals have the same values. The second step takes the worse choice, and is paid 8.
    taken, best = np.float32([[1, 1, 4], [1, 2, 4]])[..., None, None].repeat(2, axis=3)
    trace = Transition(*[None] * len(Transition._fields))._replace(goal=np.zeros((3, 1), int))
    reward = np.float32([0, 8])[:, None, None].repeat(2, axis=2)
    batch = Batch(trace, reward, np.full_like(reward, 0.5), reward >= 0, None)
    targets = lambda_targets(taken, best, batch, decay=0.5, gap=0.25)[:, 0]
    assert targets[1].tolist() == [8 + 0.5 * 4 - 0.25 * (2 - 1)] * 2
    assert targets[0].tolist() == [0.5 * (0.5 * 2 + 0.5 * 10), 0.5 * 2]


def test_observations_get_keys_of_their_own_unless_their_numbers_are_near():
    cells, numbers = ArraySpec((), "categories", (2,), "int32"), ArraySpec((), "numbers", (1,), "f")
    grid = np.indices((20, 20)).reshape(2, -1).T
    assert len(set(jax.vmap(lambda cell: key_of((cells,), (cell,)))(grid).tolist())) > 395
    near, nearer, far = (key_of((numbers,), (np.float32([x]),)) for x in (1.0, 1.05, 1.5))
    assert near == nearer != far


def test_greedy_play_tries_something_else_where_it_is_stuck_and_forgets_at_an_episodes_end():
    agent, _ = build(Task(Line), "r-q", {"controller.restlessness": 99.0})
    steps = [step(0), step(0), step(0), step(0), step(1), step(0, truncated=True), step(0)]
    decisions, carries = scripted.play(agent, steps, [])
    assert sorted(int(carry.action.choice) for carry in carries[:4]) == [0, 0, 1, 1]
    assert [each.transitions[0].visit.novelty for each in decisions] == [1, 0, 0, 0, 1, 0, 1]


@pytest.mark.parametrize(("agent", "different"), [("rh-q", 2), ("h-q", 1)])
def test_a_goal_that_timed_out_gives_way_to_another_only_if_the_agent_has_memory(agent, different):
    task = Task(Line, [Goal(name, lambda *_: False) for name in "ab"])
    settings = {"meta.restlessness": 99.0, "goals.timeout": 1, "goals.own_goal": False}
    _, carries = scripted.play(build(task, agent, settings)[0], [step(), step()], [])
    assert len({int(carry.action.goal) for carry in carries}) == different


@pytest.mark.parametrize(
    ("values", "available", "action"),
    [
        ([0.04, 0.03, 0], [True, True, True], 1),
        ([0.4, 0.3, 0], [True, True, True], 0),
        ([0.04, 0.03, 0.9], [True, True, False], 1),
    ],
)
def test_greedy_play_goes_by_novelty_only_where_its_goal_is_out_of_range(values, available, action):
    (level,) = build(Task(Line), "r-q")[0].levels
    hints = Hints(level.spec, False, np.array(available), np.zeros(3), None)
    liking = level.learner.preferences(np.float32([values, [0, 1, 0]]), 0, hints)
    assert np.where(available, liking, -np.inf).argmax() == action


@pytest.fixture(scope="module")
def one_reward_in_600_steps():
    settings = {"training.envs": 1, "controller.batch": 400, "controller.trace_length": 4}
    agent, driver = build(Task(Line), "r-q", settings | {"controller.replay": 1000})
    decisions, _ = scripted.play(agent, [step(n == 100, reward=n == 100) for n in range(600)], [])
    buffer, append = (
        zeros_like(driver.shapes.experience.buffers[0]),
        jax.jit(lambda b, *new: b.append(*new)),
    )
    for decision in decisions:
        new = jax.tree.map(lambda leaf: leaf[None], decision.transitions[0])
        buffer = append(buffer, new, np.ones(1, bool))
    return agent.levels[0], buffer


def sample(level, buffer, cursor=0):
    return jax.jit(lambda *given: level.sampler.sample(*given, level.spec, jax.random.key(0)))(
        buffer, np.int32([cursor])
    )


def test_a_quarter_of_traces_lead_to_the_one_reward_until_it_is_overwritten(
    one_reward_in_600_steps,
):
    level, buffer = one_reward_in_600_steps
    starts = sample(level, buffer)[0].episode_step[0]
    assert set(starts[:100].tolist()) == set(range(92, 100))
    assert np.isin(starts[100:], range(92, 100)).mean() < 0.05
    wrapped = dataclasses.replace(buffer, written=buffer.written + 550)
    assert len(set(sample(level, wrapped)[0].episode_step[0, :100].tolist())) > 30


def test_novelty_falls_with_how_often_training_has_met_the_observation(one_reward_in_600_steps):
    _, buffer = one_reward_in_600_steps
    trace = buffer.trace(np.zeros(1, int), np.array([[0], [1], [100]]), 1)
    assert trace.visit.novelty.ravel().tolist() == pytest.approx([599**-0.5, 0, 1])


def test_an_update_is_due_for_every_16_new_steps(one_reward_in_600_steps):
    level, buffer = one_reward_in_600_steps
    assert sample(level, buffer, cursor=584)[1].item() == 600
    assert level.sampler.due(buffer, np.int32([584]))
    assert not level.sampler.due(buffer, np.int32([585]))


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["compiled", "host"])
@pytest.mark.parametrize(("lasts", "value"), [(99, 10), (1, 1)])
def test_truncation_bootstraps_and_termination_does_not(driver, lasts, value):
    settings = {"training.driver": driver, "controller.memory": "none", "controller.every": 8}
    run = train(Task(Treadmill(lasts)), "r-q", settings, steps=6000)
    (level,), state = run.agent.levels, stored_state(run)
    trace, _ = sample(level, jax.device_put(state.experience.buffers[0]))
    params = state.levels[0].learner_state
    q = level.learner.logits(params.heads, level.learner.features(params, batch_of(level, trace)))
    unit = run.learning_metrics()["reward_unit"][-1]
    assert q[trace.valid, 0].mean() * unit == pytest.approx(value, rel=0.06)


@pytest.mark.slow
def test_one_observation_gets_a_different_action_per_goal_and_no_unavailable_one():
    run = train(fork_task(), "rh-q", {"goals.own_goal": False}, episodes=2000)
    policy, allowed = run.policy(), {"allowed": [True, True, False]}
    for goal, action in [("left", 0), ("right", 1)]:
        policy.reset()
        assert policy.act(np.ones(1), allowed, lambda _, goal=goal: goal, reached=[]) == action
    assert run.metrics()["return"].max() == run.metrics()["chosen/never"].max() == 0


@pytest.mark.parametrize(("pay", "cost"), [(0, 1), slow(1, 0), slow(0.001, 0), slow(1e25, 0)])
def test_a_line_is_learned_under_its_named_goals_however_it_is_paid(pay, cost):
    goals = [Goal(f"cell {n}", lambda cell, _, n=n: cell == n) for n in (2, 4)]
    paid = Task(lambda: gym.wrappers.TransformReward(Line(), lambda r: pay * r - cost), goals)
    episode = train(paid, "rh-q", steps=4000).rollout()
    assert [(each.goal, each.moves) for each in episode.options] == [("cell 2", 2), ("cell 4", 2)]


@pytest.mark.slow
def test_errands_are_learned_in_200k_steps():
    (result,) = train("errands", "rh-q", {"run.evaluation_episodes": 300}).summary.seeds
    assert result.success > 0.9


NESTED = gym.spaces.Dict(a=gym.spaces.Box(2, 6, (2,)), b=gym.spaces.Discrete(2, start=5))


def test_bins_span_a_continuous_action_and_leave_a_discrete_one_as_it_is():
    choices = in_bins(actions := read_actions(NESTED), bins=3)
    logits = np.float32([0, 1, 0, 0, 0, 1, 0, 1, 9])
    action = to_env_action(actions, choice := choices.mode(logits))
    assert (action["a"].tolist(), action["b"]) == ([4, 6], 6)
    assert choices.embed(choice).tolist() == [0, 1, 0, 0, 0, 1, 0, 1, 0]


def test_the_best_choice_part_by_part_is_the_best_of_all_combinations():
    choices = in_bins(read_actions(NESTED), bins=3)
    head, features = randomised(QHead(4, (), 1, choices, key=jax.random.key(0))), np.ones(4)
    every = np.float32(list(itertools.product([-1, 0, 1], [-1, 0, 1], [0, 1])))
    outputs = head(np.ones((len(every), 4)))
    taken, best = outputs.taken(every), outputs.best(None)
    assert len(set(taken.ravel().tolist())) == 18
    assert best[0].item() == pytest.approx(float(taken.max()), abs=1e-5)
    assert choices.mode(head(features).values())[0].tolist() == every[taken.argmax()].tolist()
    assert outputs.values().max().item() == pytest.approx(float(values_of(taken.max())), abs=1e-5)
    opposite = dataclasses.replace(outputs, own=-outputs.own)
    assert outputs.at_best_of(opposite, None)[0].item() == pytest.approx(
        float(taken.min()), abs=1e-5
    )


def test_actions_with_no_bound_go_to_ppo_and_are_refused_by_q_lambda():
    def env():
        free = gym.spaces.Box(-np.inf, np.inf, (1,))
        return gym.wrappers.TransformAction(Line(), lambda action: int(action[0] > 0), free)

    task = Task(env, [Goal("half way", lambda cell, _: cell == 2)])
    assert make_plan(task, "default").agent.name == "rh-ppo"
    with pytest.raises(UsageError, match="needs actions with bounds"):
        make_plan(task, "rh-q")


@pytest.mark.parametrize(("agent", "paid"), [("r-ppo-shaped", [1, 0, 0]), ("r-q", [0, 0, 0])])
def test_a_flat_agent_that_sees_the_goals_explores_toward_each_once_an_episode(agent, paid):
    agent, _ = build(Task(Line, [Goal("a", lambda *_: False)]), agent)
    decisions, _ = scripted.play(agent, [step(), step(reached=[0]), step(), step(reached=[0])], [])
    trace = jax.tree.map(
        lambda *each: np.stack(each)[:, None], *(d.transitions[0] for d in decisions)
    )
    assert _with_novelty(batch_of(agent.levels[0], trace)).reward[:, 0, -1].tolist() == paid


@pytest.mark.slow
def test_continuous_actions_fetch_a_parcel():
    run = train(f"{ROOT}/benchmarks/untuned.py:courier", "default", steps=80_000)
    assert run.evaluate(episodes=100).success > 0.9
