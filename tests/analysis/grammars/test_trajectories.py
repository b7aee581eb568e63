import itertools

import pytest
from hypothesis import given, settings, strategies as st

import subgoal
from subgoal.analysis.grammars import trajectories as module
from subgoal.analysis.grammars.trajectories import find_contradiction

thoroughly = settings(max_examples=200)


@st.composite
def consistent_trajectories(draw):
    """Those of an agent that is an arbitrary function of the states so far."""
    agent, found = {}, []
    walks = st.lists(st.sampled_from("abc"), min_size=1, max_size=8)
    for states in draw(st.lists(walks, min_size=1, max_size=5)):
        trajectory = []
        for at, state in enumerate(states):
            goal = agent.setdefault(tuple(states[: at + 1]), draw(st.sampled_from("xy")))
            trajectory += [state, goal]
        found.append((*trajectory, "τ"))
    return found


def window_determines_goal(trajectories, k):
    goals = {}
    return all(
        goals.setdefault(trajectory[: at + 1 : 2][-k - 1 :], trajectory[at + 1])
        == trajectory[at + 1]
        for trajectory in trajectories
        for at in range(0, len(trajectory) - 1, 2)
    )


@thoroughly
@given(consistent_trajectories())
def test_the_written_grammar_derives_the_trajectories_and_no_smaller_k_could(trajectories):
    grammar = subgoal.parse_grammar(str(subgoal.grammar_for(trajectories)))
    assert all(subgoal.derives(grammar, trajectory) for trajectory in trajectories)
    assert grammar.k == next(
        k for k in itertools.count() if window_determines_goal(trajectories, k)
    )
    if grammar.deterministic:
        assert {each.trajectory for each in subgoal.derive(grammar).found} == set(trajectories)


@thoroughly
@given(consistent_trajectories())
def test_there_is_a_clash_exactly_when_memory_is_needed_and_it_is_real(trajectories):
    clash = subgoal.find_clash(trajectories)
    assert (clash is None) == window_determines_goal(trajectories, 0)
    assert find_contradiction(trajectories) is None
    if clash:
        assert clash.first.goal != clash.second.goal
        for place in (clash.first, clash.second):
            assert trajectories[place.trajectory][2 * place.choice :][:2] == (
                clash.state,
                place.goal,
            )


def test_the_start_of_an_episode_counts_as_a_history_of_its_own():
    assert subgoal.grammar_for(["a x a y τ"]).k == 1


def test_two_goals_after_the_same_states_have_no_grammar():
    with pytest.raises(subgoal.UsageError, match=r"No deterministic agent.*b is followed by y"):
        subgoal.grammar_for(["a x b y τ", "a x b z τ"])


@pytest.mark.parametrize("trajectories", [[], ["a"], ["a x"], ["a x b y"]])
def test_what_is_not_a_set_of_trajectories_is_refused(trajectories):
    with pytest.raises(subgoal.UsageError, match="trajector"):
        subgoal.grammar_for(trajectories)


def test_a_k_too_large_to_find_is_refused_with_a_bound(monkeypatch):
    monkeypatch.setattr(module, "MAX_COMPARISONS", 10_000)
    with pytest.raises(subgoal.UsageError, match="The least k is at least"):
        subgoal.grammar_for(["a x " * 1000 + "a y τ"])
