import re

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st

from subgoal import UsageError
from subgoal.tasks.conditions import AllOf, Condition, Digit, check_fit

TRUTHS = {
    Condition(fact="flag"): lambda seen, info: info["flag"],
    Condition(fact="flag", negated=True): lambda seen, info: not info["flag"],
    Condition(fact=("bag", 1), at_least=1, at_most=2): lambda _, info: info["bag"][1] in (1, 2),
    Condition(fact="bag", equals=(1, 0)): lambda _, info: list(info["bag"]) == [1, 0],
    Condition(fact="bag", contains=3): lambda _, info: 3 in list(info["bag"]),
    Condition(observation="code", one_of=(7, 120)): lambda seen, _: seen["code"] in (7, 120),
    Condition(observation="code", digit=Digit(10, 10), equals=2): (
        lambda seen, _: f"{seen['code']:03}"[1] == "2"
    ),
    Condition(observation="grid", some_cell=(3, "*", 0)): (
        lambda seen, _: any(a == 3 and c == 0 for row in seen["grid"] for a, _, c in row)
    ),
}
TESTS = [AllOf((condition,)) for condition in TRUTHS]
traced = jax.jit(lambda seen, info: [test(seen, info) for test in TESTS])


def step(seed):
    rng = np.random.default_rng(seed)
    seen = {"code": int(rng.choice([7, 25, 120, 302])), "grid": rng.integers(4, size=(3, 3, 3))}
    return seen, {"flag": bool(rng.integers(2)), "bag": rng.integers(4, size=2)}


@given(st.integers(0, 10**6))
def test_a_condition_means_what_plain_python_does_traced_or_not(seed):
    seen, info = step(seed)
    expected = [bool(truth(seen, info)) for truth in TRUTHS.values()]
    assert [bool(test(seen, info)) for test in TESTS] == expected
    assert list(map(bool, traced(seen, info))) == expected
    assert AllOf(tuple(TRUTHS)[2:4])(seen, info) == all(expected[2:4])


@pytest.mark.parametrize(
    ("tests", "passes", "fails"),
    [
        ({}, "key", None),
        ({"equals": "key"}, "key", ("key", "red")),
        ({"equals": (5, 3)}, (5, 3), None),
        ({"contains": "red"}, {"red"}, None),
        ({"at_least": 2}, 2, None),
    ],
)
def test_a_fact_may_change_type(tests, passes, fails):
    test = AllOf((Condition(fact="held", **tests),))
    assert test(None, {"held": passes}) and not test(None, {"held": fails})


def test_a_cell_is_found_whether_channels_come_first_or_last():
    grid = np.zeros((5, 7, 2))
    grid[4, 6] = 1, 9
    test = AllOf((Condition(observation=(), some_cell=(1, 9)),))
    assert test(grid, {}) and test(grid.transpose(2, 0, 1), {}) and not test(grid[:4], {})


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition(fact="flog"), "Did you mean 'flag'?"),
        (Condition(observation="gird"), "Did you mean 'grid'?"),
        (Condition(observation=("grid", 3)), "Give an index from 0 to 2"),
        (Condition(observation=("code", 0)), "Shorten the path"),
        (Condition(observation=(), equals=1), "is a table of code, grid"),
        (Condition(fact="flag", equals="true"), "Remove the quotes"),
        (Condition(fact="bag", equals=(1, 2, 3)), "can never equal"),
        (Condition(fact="bag", at_least=1), "need a single number"),
        (Condition(fact="flag", contains=1), "needs a list"),
        (Condition(fact="bag", some_cell=(1,)), "needs a grid"),
        (Condition(observation="grid", some_cell=(1,)), "3 entries"),
    ],
)
def test_a_condition_that_could_never_hold_is_refused_with_the_mend(condition, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        check_fit(condition, *step(0))
