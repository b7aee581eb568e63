"""One machine with enough memory does whatever a stack of them does."""

import itertools

from hypothesis import given, strategies as st

from subgoal.analysis.machines.machine import Machine, MachineRule
from subgoal.analysis.machines.stacking import fold, under

STATES = ["p", "q", "r"]
GOALS = [["a", "b"], ["x", "y"], ["m", "n"]]
"""For the machines from the top down."""


@st.composite
def stacks(draw):
    machines, symbols = [], STATES
    for goals in GOALS[: draw(st.integers(2, 3))]:
        nodes = draw(st.integers(1, 3))
        answers = st.tuples(st.sampled_from(goals), st.integers(0, nodes - 1))
        cases = itertools.product(range(nodes), symbols)
        machines.append(Machine(tuple(MachineRule(*case, *draw(answers)) for case in cases)))
        symbols = [f"{goal}/{state}" for goal in goals for state in STATES]
    every_pair = list(itertools.product(GOALS[0] + GOALS[1], STATES))
    return machines, draw(st.sets(st.sampled_from(every_pair)))


def play_the_stack(machines, ended, states):
    """A level chooses when its goal has ended or the level above has chosen; the last, always."""
    tables = [{rule[:2]: rule[2:4] for rule in machine.rules} for machine in machines]
    nodes, goals = [0] * len(machines), [None] * len(machines)
    for state in states:
        chosen = False
        for level, table in enumerate(tables):
            lowest, goal = level == len(tables) - 1, goals[level]
            if chosen := chosen or lowest or goal is None or (goal, state) in ended:
                symbol = f"{goals[level - 1]}/{state}" if level else state
                goals[level], nodes[level] = table[nodes[level], symbol]
        yield goals[-1]


@given(stacks(), st.lists(st.sampled_from(STATES), min_size=10, max_size=40))
def test_the_folded_machine_picks_what_the_stack_picks_and_is_no_larger_than_the_bound(
    stack, states
):
    machines, ended = stack
    folded = fold(machines, STATES, lambda *pair: pair in ended)
    assert list(folded.run(states)) == list(play_the_stack(machines, ended, states))
    bound = 2 ** (len(machines) - 1)
    for machine in machines:
        bound *= 1 + max(rule.node for rule in machine.rules)
    assert folded.nodes <= 1 + bound


def test_two_machines_without_memory_fold_into_one_that_needs_it():
    upper = Machine((MachineRule(0, "p", "a", 0), MachineRule(0, "q", "b", 0)))
    picks = {"a": "x", "b": "y"}
    lower = Machine(tuple(MachineRule(0, under(g, s), picks[g], 0) for g in picks for s in "pq"))
    folded = fold([upper, lower], ["p", "q"], ends=lambda *_: False)
    assert (list(folded.run("pq")), list(folded.run("qq"))) == (["x", "x"], ["y", "y"])
