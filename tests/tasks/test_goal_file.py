import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import subgoal
from subgoal.runs.outputs import refuse_unless_sealed, save_sealed
from subgoal.tasks.conditions import Condition
from subgoal.tasks.goal_file import (
    GoalEntry,
    format_goals,
    goal_entries,
    read_goals,
    with_goals,
)

LAKE = subgoal.find_task("FrozenLake-v1")
GOAL = '[[goal]]\nname = "a"\n'


def saved(text):
    path = Path("goals.toml")
    path.write_bytes(text.encode())
    return path


@given(st.text(), st.one_of(st.text(), st.integers(-99, 99), st.floats(-1e30, 1e30), st.booleans()))
def test_any_name_and_value_is_written_as_toml_that_says_the_same(name, value):
    entry = GoalEntry(name, (Condition(fact=(name, 0), equals=value),), evidence=(name,))
    reached = [{"fact": [name, 0], "equals": value}]
    assert tomllib.loads(format_goals([entry], [name])) == {
        "goal": [{"name": name, "reached": reached, "evidence": [name]}]
    }


def test_a_file_saved_by_notepad_is_the_same_and_unedited_until_it_says_something_else():
    entries = [GoalEntry("clé", (Condition(fact="clé"),), once=True)]
    save_sealed(Path("sealed.toml"), format_goals(entries, ["A remark."]), "discover")
    text = Path("sealed.toml").read_text(encoding="utf-8")
    path = saved("\ufeff" + text.replace("\n", "\r\n"))
    assert read_goals(path) == entries
    refuse_unless_sealed(path, "discover")
    with pytest.raises(subgoal.UsageError, match="not as `discover` left it"):
        refuse_unless_sealed(saved(text.replace("true", "false")), "discover")


def test_every_key_reaches_the_goal():
    path = saved(
        f"{GOAL}reached = {{ observation = [], equals = 6 }}\navailable = 'prob'\ntimeout = 9\n"
        "failed = [{ observation = [], at_least = 8 }, { fact = 'prob' }]\nonce = true\n"
        "[[goal]]\nname = 'b'\nreached = 'prob'\nover = ['a']"
    )
    goal, above = with_goals(LAKE, path).goals
    assert above.over == ("a",)
    assert (goal.name, goal.once, goal.timeout) == ("a", True, 9)
    assert [cell for cell in range(16) if goal.reached(cell, {})] == [6]
    assert [goal.failed(8, {"prob": chance}) for chance in (0, 1)] == [False, True]
    assert not goal.available(0, {"prob": 0})


def test_spelling_and_evidence_do_not_make_goals_differ():
    short = goal_entries(with_goals(LAKE, saved(f"{GOAL}reached = 'prob'")))
    long = saved(f"{GOAL}reached = [{{ fact = 'prob' }}]\nevidence = ['Seen.']")
    assert short == goal_entries(with_goals(LAKE, long)) != ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no goals"),
        ("[[goals]]", "Did you mean 'goal'?"),
        ("[goal]", "in double brackets"),
        (GOAL, "goal 1: Add the key `reached`"),
        (f"{GOAL}reached = 'prob'\nonec = true", "Did you mean 'once'?"),
        (f"{GOAL}reached = {{ fact = 'prob', equal = 1 }}", "Did you mean 'equals'?"),
        (f"{GOAL}reached = {{ equals = 1 }}", "Give either `fact` or `observation`"),
        (f"{GOAL}reached = 'prob'\nonce = 'yes'", "In `once`: Expected `bool`"),
        (f"{GOAL}reached = {{ observation = [], some_cell = ['*'] }}", "takes numbers"),
        (f"{GOAL}reached = 'prob > 0'", "of goal 'a' does not fit FrozenLake-v1: Unknown fact"),
        (f"{GOAL}reached = 'prob'\n" * 2, "2 goals are named 'a'"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(subgoal.UsageError, match=re.escape(message)):
        with_goals(LAKE, saved(text))


def test_goals_written_in_python_are_sent_to_the_task():
    with pytest.raises(subgoal.UsageError, match=r"belong in Task"):
        with_goals(LAKE, [subgoal.Goal("a", reached="prob")])
