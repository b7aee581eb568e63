from pathlib import Path

from hypothesis import given, settings, strategies as st

import subgoal
from subgoal.analysis.grammars.grammar import Arrive, Choose, End, Grammar, Start, Stuck
from subgoal.analysis.grammars.symbols import spell

EXAMPLES = Path(__file__).parents[3] / "examples"
STATES, GOALS = st.sampled_from("abc"), st.sampled_from("xyz")
thoroughly = settings(max_examples=150)


@st.composite
def grammars(draw, k):
    contexts = st.tuples(STATES, st.lists(STATES, max_size=k).map(tuple))
    choices = {(state, ()): draw(GOALS) for state in "abc"} | draw(st.dictionaries(contexts, GOALS))
    rules = [Start(state) for state in sorted(draw(st.sets(STATES, min_size=1)))]
    rules += [Choose(state, history, goal) for (state, history), goal in choices.items()]
    for state in "abc":
        for goal in "xyz":
            outcomes = [Arrive(state, goal, result) for result in "abc"]
            rules.append(
                draw(st.sampled_from([*outcomes, End(state, goal, "τ"), Stuck(state, goal)]))
            )
    return Grammar(tuple(rules))


def rewrite(grammar, start, most_steps=400):
    """The forms of a derivation, by plain replacement of the longest left side that occurs."""
    sides = [line.split(" -> ") for line in str(grammar).splitlines()]
    forms = [f"{start} <META>"]
    while len(forms) < most_steps:
        fitting = [(left, right) for left, right in sides if left != "S" and left in forms[-1]]
        if not fitting:
            break
        forms.append(forms[-1].replace(*max(fitting, key=lambda side: len(side[0]))))
    return forms


def test_the_papers_first_example_derives_its_string_in_five_steps():
    [derivation] = subgoal.derive(subgoal.read_grammar(EXAMPLES / "once.grammar")).found
    assert list(derivation.forms()) == [
        "s3 <META>",
        "s3 g6 <ACT> s3",
        "s3 g6 s6 <META> s3",
        "s3 g6 s6 g0 <ACT> s6 s3",
        "s3 g6 s6 g0 s0 s6 s3",
    ]


def test_the_papers_second_example_derives_its_string_in_nine_steps():
    grammar = subgoal.read_grammar(EXAMPLES / "twice.grammar")
    [derivation] = subgoal.derive(grammar).found
    assert derivation.string == "s3 g6 s6 g5 s5 g6 s6 g0 s0 s6 s5 s6 s3"
    assert list(derivation.forms()) == rewrite(grammar, "s3")
    assert (len(derivation.rules), grammar.k, grammar.partial) == (9, 3, True)
    assert subgoal.grammar_for([derivation.trajectory]).k == 1


@thoroughly
@given(grammars(k=3))
def test_a_derivation_is_what_rewriting_gives_and_finishes_exactly_when_that_does(grammar):
    for derivation in subgoal.derive(grammar).found:
        forms = rewrite(grammar, derivation.rules[0].state)
        assert list(derivation.forms()) == forms[: len(derivation.rules)]
        assert derivation.string == (None if "<" in forms[-1] else forms[-1])
        assert (derivation.ending == "stuck") == (forms[-1] == forms[-2])


@thoroughly
@given(grammars(k=0))
def test_theorem_1_no_string_of_a_constrained_grammar_follows_a_state_with_two_goals(grammar):
    found = subgoal.derive(grammar).found
    pairs = {p for d in found for p in zip(d.trajectory[::2], d.trajectory[1::2], strict=False)}
    assert len(pairs) == len(dict(pairs))


@thoroughly
@given(grammars(k=0))
def test_proposition_1_a_constrained_grammar_is_0_recurrent(grammar):
    assert grammar.constrained and grammar.k == 0 and not grammar.partial
    finished = [each.trajectory for each in subgoal.derive(grammar).found if each.string]
    assert not finished or subgoal.grammar_for(finished).k == 0


def test_a_derivation_that_cannot_finish_says_why():
    grammar = subgoal.parse_grammar("""
        S -> a <META>
        S -> b <META>
        S -> c <META>
        S -> d <META>
        a <META> -> a x <ACT> a
        b <META> -> b x <ACT> b
        c <META> -> c x <ACT> c
        a x <ACT> -> a x a <META>
        b x <ACT> -> b x <ACT>
    """)
    assert [each.verdict.partition(": ")[2] for each in subgoal.derive(grammar).found] == [
        "it loops for ever through a",
        "it is stuck at `b x <ACT>`",
        "no rule matches `c x <ACT>`",
        "no rule matches `d <META>`",
    ]


def test_meeting_a_state_again_is_no_loop_while_a_longer_rule_can_still_match():
    trajectory = ("a", "x") * 500 + ("a", "y", "τ")
    grammar = Grammar(
        (
            Start("a"),
            Choose("a", (), "x"),
            Choose("a", ("a",) * 500, "y"),
            Arrive("a", "x", "a"),
            End("a", "y", "τ"),
        )
    )
    assert subgoal.derive(grammar).strings == [spell(trajectory + ("a",) * 501)]


def test_infinitely_many_strings_are_listed_shortest_first_and_marked_incomplete():
    grammar = subgoal.grammar_for(["a x a x τ"])
    derivations = subgoal.derive(grammar)
    assert not grammar.deterministic and not derivations.complete
    assert derivations.strings[:3] == ["a x τ a", "a x a x τ a a", "a x a x a x τ a a a"]
    assert subgoal.derives(grammar, "a x " * 5000 + "τ")
    assert not subgoal.derives(grammar, "a x a y τ")
