import gymnasium as gym
import numpy as np
import pytest
from probes import Line, build, fork_task, train

import subgoal
from subgoal.training.rollout import play
from subgoal.training.state import new_train_states, params_of


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("corridor", out=tmp_path_factory.mktemp("corridor"))


class Hill(Line):
    observation_space = gym.spaces.Dict(
        cell=gym.spaces.Discrete(5), height=gym.spaces.Box(0, 1, (1,))
    )

    def observe(self):
        return {"cell": self.cell, "height": np.float32([self.cell / 4])}


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    task = subgoal.Task(Hill, facts=lambda _: {"allowed": [1, 1]}, action_mask="allowed")
    return train(task, "r-ppo", steps=1, out=tmp_path_factory.mktemp("hill"))


def episode(policy, env, **keywords):
    observation, info = env.reset()
    cells, ended = [], False
    while not ended:
        observation, reward, ended, _, info = env.step(policy.act(observation, info, **keywords))
        cells.append(int(observation.argmax()))
    return cells, reward


def test_a_loaded_policy_remembers_within_an_episode_and_forgets_between(run):
    policy, env = subgoal.load(run.path).policy(), run.task.make_env()
    assert policy.goal is None
    first = episode(policy, env)
    assert first[1] == run.summary.seeds[0].mean_return == 1
    assert len(first[0]) == run.summary.seeds[0].length
    assert policy.goal == "g0"
    policy.reset()
    assert episode(policy, env) == first


def test_a_snapshot_restores_the_memory_into_another_policy(run, tmp_path):
    steps, policy, other = run.rollout(), run.policy(), run.policy()
    for step in steps[:5]:
        policy.act(step.observation, step.info)
    np.save(tmp_path / "memory.npy", policy.snapshot())
    other.restore(np.load(tmp_path / "memory.npy"))
    assert [other.act(s.observation, s.info) for s in steps[5:]] == [s.action for s in steps[5:]]
    with pytest.raises(subgoal.UsageError, match="different agent"):
        other.restore(np.zeros((1, 3)))


def test_each_episode_of_a_batch_has_its_own_memory(run):
    steps, policy = run.rollout(), run.policy()
    lag, played = 4, []
    for time in range(len(steps)):
        if time == lag:
            policy.reset([1])
        pair = steps[time], steps[time - lag if time >= lag else time]
        played.append(policy.act_batch([s.observation for s in pair], [s.info for s in pair]))
        assert played[-1] == [step.action for step in pair]
        assert policy.goals == [step.goal for step in pair]
    with pytest.raises(subgoal.UsageError, match="holds 2 episodes"):
        policy.act(steps[0].observation)


def test_it_can_be_told_what_is_reached(run):
    steps, policy = run.rollout(), run.policy()
    told = [policy.act(s.observation, reached=[f"g{s.observation.argmax()}"]) for s in steps]
    assert told == [step.action for step in steps]
    policy.reset()
    for step in steps:
        policy.act(step.observation, reached=[])
    assert policy.goal == steps[0].goal
    with pytest.raises(subgoal.UsageError, match="Unknown goal 'g9'"):
        policy.act(steps[0].observation, reached=["g9"])


def test_steering_replaces_the_choices_and_a_rollout_says_why_options_ended(run):
    plan = iter(["g3", "g5", "g0"])
    played = play(run.policy(), run.task, run.task.make_env(), 0, lambda _: next(plan))
    assert [(o.goal, o.moves, o.ending) for o in played.options] == [
        ("g3", 0, "reached"),
        ("g5", 2, "reached"),
        ("g0", 5, "reached"),
    ]
    assert [step.ending for step in played] == [None, "reached", *[None] * 4, "reached"]
    assert (played.total_reward, played.success) == (pytest.approx(0.01), False)


def test_choosing_the_cell_it_stands_on_spends_the_choices_and_never_hangs(run):
    policy, env = run.policy(), run.task.make_env()
    assert len(play(policy, run.task, env, 0, lambda _: "g3").options) == 20
    policy.reset()
    assert policy.act(*env.reset(), lambda _: "g3") in (0, 1)
    assert policy.out_of_choices


def test_an_order_of_goals_plays_the_controller_alone(run):
    (short,), (full,) = (run.evaluate(8, order=o.split()) for o in ("g6 g0", "g6 g5 g6 g0"))
    assert (short.mean_return, short.length, full.mean_return, full.length) == (0.01, 9, 1, 11)
    assert (full.goals[6].chosen, full.goals[6].moves, full.goals[6].repeats) == (2, 2, 1)


@pytest.mark.parametrize(
    ("observation", "allowed", "message"),
    [
        ({"cell": 0, "height": [np.nan]}, [1, 1], r"\['height'\] holds NaN"),
        ({"cell": 5, "height": [0]}, [1, 1], r"\['cell'\] holds 5"),
        ({"cell": 0.5, "height": [0]}, [1, 1], r"\['cell'\] holds 0.5"),
        ({"cell": 0, "height": [0, 0]}, [1, 1], r"has shape \(2,\)"),
        ({"cell": 0}, [1, 1], r"\['height'\] is missing"),
        ({"cell": 0, "height": [0]}, [0, 0], "mask allows no action"),
    ],
)
def test_bad_input_is_named_and_leaves_the_memory_untouched(masked, observation, allowed, message):
    policy = masked.policy()
    policy.act({"cell": 1, "height": [0.5]}, {"allowed": [1, 1]})
    before = policy.snapshot()
    with pytest.raises(subgoal.UsageError, match=message):
        policy.act(observation, {"allowed": allowed})
    assert np.array_equal(policy.snapshot(), before)


def test_sampling_is_fresh_unless_it_is_seeded(masked):
    def actions(**keywords):
        policy, seen = masked.policy(sample=True, **keywords), {"cell": 1, "height": [0]}
        return [policy.act(seen, {"allowed": [1, 1]}) for _ in range(100)]

    assert actions() != actions()
    assert actions(sample_seed=1) == actions(sample_seed=1) != actions(sample_seed=2)


def test_a_mask_may_allow_nothing_once_the_episode_is_over():
    task = fork_task()
    agent, _ = build(task)
    policy = subgoal.Policy(agent, params_of(new_train_states(agent, 0)), task)
    policy.act(np.ones(1), {"took": -1, "allowed": [True, True, False]}, lambda _: "left")
    last = np.ones(1), {"took": 0, "allowed": [False] * 3}
    assert policy.finish(*last) == "reached"
    with pytest.raises(subgoal.UsageError, match="mask"):
        policy.act(*last)
