import re
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import subgoal
from subgoal.analysis.grammars.reading import read_rules_or_trajectories

TWICE = (Path(__file__).parents[3] / "examples/twice.grammar").read_text(encoding="utf-8")
thoroughly = settings(max_examples=300)


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("->", "→"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  # a comment -> <ACT>\n\n"),
        lambda text: text.replace(" ", "\t\u00a0"),
        lambda text: re.sub(r" *(->|<\w+>) *", r"\1", text),
        lambda text: text.replace("<META>", "⟨ META ⟩"),
        lambda text: text + text,
    ],
)
def test_how_a_grammar_is_typed_makes_no_difference(retype, tmp_path):
    path = tmp_path / "retyped"
    path.write_bytes(retype(TWICE).encode())
    assert subgoal.read_grammar(path) == subgoal.parse_grammar(retype(TWICE))
    assert subgoal.read_grammar(path) == subgoal.parse_grammar(TWICE)


@pytest.mark.parametrize(
    ("rule", "condition"),
    [
        ("S -> s3", "a start rule has the form"),
        ("s4 <META> s4 g6 <ACT> s4", "exactly one arrow"),
        ("s4 g6 -> s5", "the left side of a rule"),
        ("s4 <META> -> s4 g6 s4", "a choose rule has the form"),
        ("s4 <META> -> s5 g6 <ACT> s4", "keeps its state. Write `s4 <META> -> s4 g6 <ACT> s4`"),
        ("s4 <META> s3 -> s4 g6 <ACT> s4", "then the history that it read"),
        ("s3 <META> -> s3 g5 <ACT> s3", "already chooses g6 on line 5"),
        ("s4 g6 <ACT> -> s4 g5 s5 <META>", "keeps its state and goal"),
        ("s4 g6 <ACT> -> s4 g6 s5 s6 <META>", "(arrive)"),
        ("s4 <MEAT> -> s4 g6 <ACT> s4", "The nonterminals are"),
        ('"s4 <META>', "cannot read"),
        ("s4 <META> -> s4 s0 <ACT> s4", "s0 is a goal here but a state on line 13"),
    ],
)
def test_a_wrong_rule_names_its_line_and_the_condition(rule, condition):
    with pytest.raises(
        subgoal.UsageError, match=f"a mistake:\n  line 14: .*{re.escape(condition)}"
    ):
        subgoal.parse_grammar(TWICE + rule)


def test_every_wrong_line_is_named_at_once():
    with pytest.raises(subgoal.UsageError, match=r"(?s)2 mistakes.*line 1:.*line 3:"):
        subgoal.parse_grammar("S -> a\nS -> a <META>\n<ACT>")


@pytest.mark.parametrize(
    ("text", "cause"), [("# nothing\n", "is empty"), ("a x <ACT> -> a x τ", "no start rule")]
)
def test_a_grammar_that_cannot_start_is_refused(text, cause):
    with pytest.raises(subgoal.UsageError, match=cause):
        subgoal.parse_grammar(text)


def test_trajectories_may_come_from_a_spreadsheet(tmp_path):
    path = tmp_path / "walks.csv"
    path.write_text('a,x,τ,,\n,,,,\n"b";"open door";"τ"\n', encoding="utf-8-sig")
    assert read_rules_or_trajectories(path) == {1: ("a", "x", "τ"), 3: ("b", "open door", "τ")}


def test_a_trajectory_that_skips_a_symbol_is_named(tmp_path):
    path = tmp_path / "walks"
    path.write_text("a x b y end\na x y end\nb a x y end\n")
    with pytest.raises(subgoal.UsageError, match=r"(?s)line 2: .*not a trajectory.*line 3: a is a"):
        read_rules_or_trajectories(path)


@thoroughly
@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["S", "->", "<ACT>"]), min_size=3, unique=True)
)
def test_any_name_survives_being_written_and_read(names):
    grammar = subgoal.grammar_for([names[:3]])
    assert subgoal.parse_grammar(str(grammar)) == grammar


PIECES = ["S", "a", "x", "->", "→", "<META>", "<ACT>", "<", '"', "\\", "#", "-", "\n", " ", "\0"]


@thoroughly
@given(st.integers(0, len(TWICE)), st.integers(0, 9), st.lists(st.sampled_from(PIECES) | st.text()))
def test_damaged_text_is_a_grammar_or_a_message(at, dropped, pieces):
    try:
        grammar = subgoal.parse_grammar(TWICE[:at] + "".join(pieces) + TWICE[at + dropped :])
    except subgoal.UsageError as error:
        assert re.search(r"line \d+: |no start rule", str(error))
    else:
        assert all(derivation.verdict for derivation in subgoal.derive(grammar).found)
