"""Declaring a goal's argument, and reading the one that holds."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, strategies as st
from msgspec.structs import replace
from with_arguments import DIALS, FIELD, dials, field

from subgoal import Goal, Task, TaskError, UsageError, parse_grammar
from subgoal.agents.resolution import resolve
from subgoal.analysis.grammars.symbols import spell
from subgoal.tasks.arguments import achieved_row, as_argument, split_goal, with_argument
from subgoal.tasks.inference import infer_spec

PAIR = Goal("g", space=DIALS, achieved="a").argument
PLACE = Goal("g", space=FIELD, achieved="a", within=0.5).argument
ONE = Goal("g", space=spaces.Discrete(4, start=-1), achieved="a").argument


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"space": FIELD}, "`within` of goal 'g' is None. A Box needs it"),
        ({"space": FIELD, "within": 0}, "above 0"),
        ({"space": FIELD, "within": float("nan")}, "above 0"),
        ({"space": FIELD, "within": 1e-9}, "too fine"),
        ({"space": spaces.Box(0, np.inf, (2,)), "within": 1}, "infinite bounds"),
        ({"space": spaces.Box(0, 1, (2, 2)), "within": 1}, "one axis"),
        ({"space": DIALS, "within": 1}, "is for a Box"),
        ({"space": spaces.Discrete(5000)}, "Split it into a MultiDiscrete"),
        ({"space": spaces.Text(3)}, "Give a Discrete, MultiDiscrete or Box"),
        ({}, "needs a `space`"),
        ({"space": DIALS, "achieved": None}, "`achieved` of goal 'g' is None"),
        ({"space": DIALS, "reached": "there"}, "Remove `reached`"),
        ({"space": DIALS, "controller": print}, "cannot have a `controller`"),
    ],
)
def test_a_faulty_declaration_is_refused(declared, message):
    with pytest.raises(UsageError, match=message):
        Goal("g", **{"achieved": "a"} | declared)


@pytest.mark.parametrize("value", [(1, 11, 0), 1, [[1, 11]], "red"])
def test_an_achieved_of_the_wrong_shape_is_refused_before_training(value):
    with pytest.raises(TaskError, match=r"`achieved` of goal 'set' has shape .* shape \(2,\)"):
        infer_spec(dials(achieved=lambda seen, info: value))


@pytest.mark.parametrize(
    ("space", "value", "holds"),
    [
        (PAIR, (2, 10), True),
        (PAIR, np.uint8([0, 12]), True),
        (PAIR, [1.0, 11.0], True),
        (PAIR, None, False),
        (PAIR, (3, 10), False),
        (PAIR, (0, 0), False),
        (PAIR, (0.5, 10), False),
        (PAIR, (None, None), False),
        (PAIR, ("red", "ring"), False),
        (ONE, -1, True),
        (ONE, np.array([2]), True),
        (ONE, 3, False),
        (ONE, "nothing", False),
        (PLACE, (10, 100.25), True),
        (PLACE, (10.1, 105), False),
        (PLACE, (np.nan, 105), False),
    ],
)
def test_an_argument_holds_only_inside_its_space(space, value, holds):
    flag, *numbers = achieved_row(space, value, width=3)
    assert (flag, len(numbers), np.isfinite(numbers).all()) == (holds, 3, True)
    assert not holds or np.array_equal(numbers[: space.size], np.ravel(value))


def test_a_user_gets_an_argument_that_its_space_contains():
    row = np.float32([2, 11, 0])
    assert (as_argument(ONE, row), as_argument(PAIR, row)) == (2, (2, 11))
    assert FIELD.contains(as_argument(PLACE, np.float32([10, 100.5, 0])))


@given(
    st.text("ab (,)", min_size=1).map(str.strip).filter(bool), st.floats(0, 10), st.floats(100, 110)
)
def test_a_written_argument_survives_a_grammar(name, x, y):
    written = spell([with_argument(name, PLACE, (x, y))])
    (goal,) = parse_grammar(f"S -> s <META>\ns <META> -> s {written} <ACT> s").goals
    found, argument = split_goal(goal, [name])
    assert (found, argument) == (name, pytest.approx([x, y], abs=0.006))


def test_spaces_inside_a_written_argument_make_no_difference():
    rules = """S -> s <META>
    s <META> -> s at(1,-2.5) <ACT> s
    s at( 1, -2.5 ) <ACT> -> s at(1 ,-2.5) end"""
    assert parse_grammar(rules).goals == ["at(1, -2.5)"]


def test_a_target_in_the_observation_can_be_pointed_at_and_the_agent_itself_cannot():
    assert infer_spec(field()).spec.pointers == (((0, 2),),)


def test_a_slow_position_gets_a_long_horizon_and_held_actions():
    def maze(stride):
        class Slow(dials().env):
            def step(self, action):
                self.moves += 1
                return self.observe(), 0.0, False, False, {}

        goal = Goal("at", space=spaces.Box(0, 999, (1,)), achieved="x", within=1)
        spec = infer_spec(Task(Slow, [goal], facts=lambda env: {"x": env.moves * stride})).spec
        settings = resolve("rh-q", replace(spec, max_steps=600), {})
        return settings.controller.repeat, settings.controller.gamma, settings.goals.timeout

    assert (maze(1 / 32), maze(1 / 4), maze(1)) == tuple((n, 0.9933, 150) for n in (5, 2, 1))


def test_an_agent_that_cannot_learn_arguments_says_which_can():
    with pytest.raises(UsageError, match="Use the agent rh-q"):
        resolve("rh-ppo", infer_spec(dials()).spec, {})
