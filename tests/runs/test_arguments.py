"""Goals with arguments from end to end. One run on each driver serves every test."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from PIL import Image
from with_arguments import COLOURS, FIELD, SHAPES, Dials, dials, field

import subgoal
from subgoal.training.rollout import play

TASK = f"{Path(__file__).parents[1]}/with_arguments.py:task"
QUIET = {"run.evaluations": 0, "run.evaluation_episodes": 200}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("dials")
    return subgoal.train(TASK, steps=6_000, settings=QUIET, out=out, progress=False)


def always(goal):
    return subgoal.parse_grammar(f"S -> s <META>\ns <META> -> s {goal} <ACT> s")


def test_the_agent_does_what_the_sentence_says_under_a_named_goal(run):
    (result,) = run.summary.seeds
    assert (result.success > 0.95, result.named_moves > 0.9) == (True, True)
    assert result.goals[0].missed_by < 0.2
    step = run.rollout(env_seed=3)[0]
    colour, shape = step.observation["order"][:-1].split()[-2:]
    assert (step.goal, step.argument) == ("set", (COLOURS.index(colour), 10 + SHAPES.index(shape)))


def test_the_controller_reaches_a_steered_argument(run):
    policy, env = run.policy(), run.task.make_env()
    observation, info = env.reset(seed=0)
    env.unwrapped.wanted[:] = 2
    env.unwrapped.dials[:] = 0
    observation = env.unwrapped.observe()
    for _ in range(2):
        action = policy.act(observation, info, lambda choice: ("set", [1, 11]))
        assert (policy.goal, policy.argument, policy.arguments) == ("set", (1, 11), [(1, 11)])
        observation, *_, info = env.step(action)
    policy.act(observation, info)
    assert [(each.ending, each.argument) for each in policy.choices] == [("reached", (2, 12))]


@pytest.mark.parametrize(
    ("steered", "message"),
    [
        (("set", (3, 10)), r"\(3, 10\) is outside .* from \(0, 10\) to \(2, 12\)"),
        (("set", 1), "outside the space of goal 'set'"),
        (("(task)", 1), "takes no argument"),
        (7, r"Return a goal's name, or \(name, argument\)"),
    ],
)
def test_a_steered_argument_that_cannot_be_is_refused_and_changes_nothing(run, steered, message):
    policy = run.policy()
    with pytest.raises(subgoal.UsageError, match=message):
        policy.act(*run.task.make_env().reset(seed=0), lambda choice: steered)
    assert policy.goal is None


def test_without_its_task_a_policy_is_told_what_holds(run):
    policy, episode = subgoal.load(run.path).policy(), run.rollout()
    with pytest.raises(subgoal.UsageError, match="achieved="):
        policy.act(episode[0].observation, reached=[])
    for step in episode:
        assert (
            policy.act(step.observation, achieved={"set": step.observation["dials"]}) == step.action
        )
    with pytest.warns(UserWarning, match="'mauve'"):
        policy.act(step.observation | {"order": "mauve"}, achieved={})


def test_a_grammar_gives_an_argument_or_leaves_it_to_the_network(run):
    policy, (observation, info) = run.policy(grammar=always("set(2,10)")), Dials().reset(seed=1)
    policy.act(observation, info, label="s")
    assert policy.argument == (2, 10)
    policy = run.policy(grammar=always("set"))
    policy.act(observation, info, label="s")
    assert policy.argument == run.rollout(env_seed=1)[0].argument != (2, 10)
    with pytest.raises(subgoal.UsageError, match=r"line 2: The argument .* is outside"):
        run.policy(grammar=always("set(2,13)"))


def test_explain_tells_which_word_picks_which_value(run):
    found = command("explain", run.path, "--task", TASK, "--json").json()
    (account,) = found["arguments"]
    rules = [(rule["word"], rule["element"], rule["value"]) for rule in account["words"]]
    colours = [(word, 0, value) for value, word in enumerate(COLOURS)]
    assert rules == colours + [(word, 1, value) for value, word in enumerate(SHAPES, 10)]


def test_a_machine_holds_the_arguments_that_its_states_decide(run):
    labelled = dials(label=lambda seen, info: seen["order"])
    explanation = subgoal.explain(run, labelled)
    assert explanation.machine.rule(0, "Show a blue ring.").goal == "set(2, 10)"
    assert explanation.machine_alone.success > 0.9
    assert "set(2, 10) <ACT>" in explanation.program


def test_a_film_has_room_for_the_sentence(run):
    with Image.open(subgoal.watch(run, "film.gif")) as film:
        assert film.size == (480, 480 + 4 * 20 + 12)


def assert_exported_plays_the_same(run, achieved):
    pytest.importorskip("onnxruntime")
    subgoal.export(run, "agent")
    exported, policy = runpy.run_path("agent/policy.py")["Policy"](), run.policy()
    with run.task.make_env() as env:
        for seed in range(10):
            exported.reset()
            for step in play(policy, run.task, env, seed):
                action = exported.act(step.observation, achieved=achieved(step))
                assert np.allclose(action, step.action, atol=1e-4)
                assert exported.goal == step.goal
                assert step.argument is None or np.allclose(
                    exported.argument, step.argument, atol=1e-3
                )
    with pytest.raises(Exception, match="achieved="):
        exported.act(step.observation, reached=[])


def test_an_exported_agent_reads_text_and_picks_the_same_arguments(run):
    assert_exported_plays_the_same(run, lambda step: {"set": step.observation["dials"]})


def test_check_describes_an_argument_and_finds_one_that_never_holds(monkeypatch):
    monkeypatch.setattr("subgoal.runs.check._rehearse", lambda plan: 0)
    found = subgoal.check(dials(), actions=[0])
    assert found.arguments == {
        "set": "2 whole numbers, from (0, 10) to (2, 12); 9 of the 9 came to hold"
    }
    assert found.findings == []
    assert found.solution.firings[0].goals[0].startswith("set(")
    (finding,) = subgoal.check(dials(achieved=lambda seen, info: seen["dials"] - 50)).findings
    assert "never gave an argument inside its space" in finding.message


def test_check_finds_an_argument_that_leaks_hidden_state(monkeypatch):
    class Mute(Dials):
        def observe(self):
            return super().observe() | {"order": "hush"}

    monkeypatch.setattr("subgoal.runs.check._rehearse", lambda plan: 0)
    task = dials(Mute, "secret", facts=lambda env: {"secret": env.wanted + np.array([0, 10])})
    (finding,) = subgoal.check(task).findings
    assert finding.message.startswith("`achieved` of goal 'set' leaks hidden state")


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_the_compiled_driver_learns_to_reach_a_position_and_stay(nested):
    run = subgoal.train(field(nested), steps=60_000, settings=QUIET, progress=False)
    assert run.summary.seeds[0].success > 0.9
    assert all(step.argument is None or FIELD.contains(step.argument) for step in run.rollout())
    (account,) = subgoal.explain(run, episodes=30).arguments
    assert account.copies.keys() == {"observation[2:4]"}
    names = [goal.name for goal in run.task.goals]
    assert_exported_plays_the_same(run, lambda step: dict.fromkeys(names, step.info["at"]))
