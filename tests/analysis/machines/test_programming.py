"""Grammars in place of a meta-controller. The corridor's goals are scripted, so none is trained."""

from pathlib import Path

import pytest
from command_line import command
from hypothesis import given, settings, strategies as st
from probes import ROOT, train

import subgoal
from subgoal import UsageError

TWICE = ROOT / "examples/twice.grammar"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("corridor", episodes=1, out=tmp_path_factory.mktemp("corridor"))


def goals_of(episode):
    return " ".join(option.goal for option in episode.options)


def test_the_papers_grammar_earns_what_the_same_order_of_goals_does(run):
    assert goals_of(run.rollout(grammar=TWICE)) == "g6 g5 g6 g0"
    by_order = run.evaluate(4, order=["g6", "g5", "g6", "g0"])
    assert run.evaluate(4, grammar=TWICE) == by_order
    assert by_order[0].mean_return == 1
    printed = command(
        "eval", run.path, "--grammar", TWICE.with_stem("once"), "--episodes", 2, "--json"
    )
    assert printed.json()["seeds"][0]["return"] == 0.01
    assert command("watch", run.path, "--grammar", TWICE).status == 0


@settings(max_examples=3)
@given(st.lists(st.sampled_from([(2, 4), (2, 6), (1, 5)]), min_size=1, max_size=3))
def test_a_grammar_for_a_trajectory_plays_it(run, detours):
    cells = [*(cell for pair in detours for cell in pair), 0]
    symbols = ["s3", *(f"{kind}{cell}" for cell in cells for kind in "gs")]
    episode = run.rollout(grammar=subgoal.grammar_for([symbols]))
    assert goals_of(episode) == " ".join(symbols[1::2])


def test_a_state_may_be_named_by_the_last_goal(run):
    plan = subgoal.grammar_for(["start g6 g6:reached g5 s5 g6 g6:reached g0 end"])
    assert goals_of(run.rollout(grammar=plan)) == "g6 g5 g6 g0"


def test_each_episode_of_a_batch_has_its_own_place_in_the_grammar(run):
    steps, policy = run.rollout(grammar=TWICE), run.policy(grammar=TWICE)
    for time, step in enumerate(steps[:8]):
        policy.reset([1] if time == 2 else [])
        pair = step, steps[time - 2 if time >= 2 else time]
        policy.act_batch([each.observation for each in pair], [each.info for each in pair])
        assert policy.goals == [each.goal for each in pair]


def test_an_unknown_goal_is_named_with_its_lines(run):
    Path("plan").write_text(TWICE.read_text().replace("g5", "g55"))
    with pytest.raises(
        UsageError, match=r"line 6: Unknown goal 'g55'. Did you mean 'g5'.*\n.*line 11"
    ):
        run.policy(grammar="plan")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s3 <META> ", "the state 's3'. Add"),
        ("s6 <META> s5", r"the state 's6', after 's5', 's6' \(latest first\)"),
    ],
)
def test_a_state_with_no_rule_is_named(run, line, message):
    Path("plan").write_text(TWICE.read_text().replace(line, "# "))
    with pytest.raises(UsageError, match=f"plan has no rule for {message}"):
        run.evaluate(1, grammar="plan")


def test_a_state_that_the_grammar_never_names_is_given_both_its_names(run):
    with pytest.raises(UsageError, match="'s6', which may also be called 'g6:reached'"):
        run.rollout(grammar=subgoal.grammar_for(["start g6 there g0 end"]))


@pytest.mark.slow
def test_each_level_of_three_can_be_programmed():
    run = train("crafting", steps=1)
    policy, env = run.policy(grammar=subgoal.grammar_for(["start axe end"])), run.task.make_env()
    policy.act(*env.reset(seed=0))
    assert policy.stack[0] == "axe"
    lower = subgoal.grammar_for(["axe/start river end", "raft/start mine end"])
    for asked, chosen in ("axe", "river"), ("raft", "mine"):
        policy = run.policy(grammar=lower)
        policy.act(*env.reset(seed=0), lambda c, top=asked: top if c.level == 3 else c.goal)
        assert policy.stack == (asked, chosen)
    with pytest.raises(UsageError, match="'mine' is not chosen by level 3"):
        run.policy(grammar=subgoal.grammar_for(["start axe next mine end"]))


@pytest.mark.slow
def test_a_written_plan_does_an_errand_that_training_never_asked_for():
    trained = train("errands", "rh-q", {"task.hold_out": True}, steps=100_000)
    assert [6, 0, 4] not in trained.task.env.shown.tolist()
    run = subgoal.load(trained.path, subgoal.find_task("errands", {"order": [6, 0, 4]}))
    assert run.evaluate(5, grammar=ROOT / "examples/errand.grammar")[0].success == 1


@pytest.mark.slow
def test_what_explain_writes_plays_in_episodes_that_it_never_saw():
    run = train("stochastic-corridor", episodes=3000)
    assert command("explain", run.path, "--episodes", 20).status == 0
    (own,), (played,) = run.evaluate(500), run.evaluate(500, grammar=run.path / "machine.grammar")
    assert played.mean_return == pytest.approx(own.mean_return, abs=0.15)
