import pytest
from probes import Line

from subgoal import Goal, Task, UsageError
from subgoal.tasks.nesting import heights


def test_a_goal_stands_one_above_those_under_it():
    over = {"top": ["x", "y"], "x": ["a"], "y": ["a", "b"], "a": [], "b": []}
    assert heights(over) == {"a": 0, "b": 0, "x": 1, "y": 1, "top": 2}


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({"key": [], "x": ["kay"]}, "Unknown goal under 'x': 'kay'. Did you mean 'key'"),
        ({"x": ["y"], "y": ["x"]}, "over each other: x > y > x"),
        ({"a": [], "x": ["a"], "top": ["x", "a"]}, "under 'top' are not equally deep"),
        ({"a": [], "b": [], "x": ["a"]}, "'b' is under no goal"),
        ({"a": [], "x": "a"}, "must be a list of names"),
        ({"0": []} | {str(n + 1): [str(n)] for n in range(7)}, "nested over 6 deep"),
        ({str(n + 1): [str(n)] for n in reversed(range(200))} | {"0": []}, "nested over 6 deep"),
    ],
)
def test_goals_that_do_not_form_levels_are_refused(over, message):
    with pytest.raises(UsageError, match=message):
        Task(Line, [Goal(name, "never", over=under) for name, under in over.items()])
