import itertools
import random

import pytest

from subgoal.analysis.machines import exact
from subgoal.analysis.machines.exact import smallest_machine


def play(table, states):
    node, trajectory = 0, []
    for state in states:
        goal, node = table[node, state]
        trajectory += [state, goal]
    return (*trajectory, "τ")


def sample(rng, nodes, episodes, length):
    inputs = itertools.product(range(nodes), "ab")
    table = {pair: (rng.choice("xy"), rng.randrange(nodes)) for pair in inputs}
    return [play(table, rng.choices("ab", k=length)) for _ in range(episodes)]


def repeats(machine, trajectories):
    return all(tuple(machine.run(each[:-1:2])) == each[1::2] for each in trajectories)


def some_machine_repeats(nodes, trajectories):
    """Try every table of next nodes; the goals then either agree or do not."""
    inputs = list(itertools.product(range(nodes), "ab"))
    for nexts in itertools.product(range(nodes), repeat=len(inputs)):
        table = {pair: (pair, following) for pair, following in zip(inputs, nexts, strict=True)}
        uses = {
            use
            for each in trajectories
            for use in zip(play(table, each[:-1:2])[1::2], each[1::2], strict=True)
        }
        if len(uses) == len(dict(uses)):
            return True
    return False


@pytest.mark.parametrize("seed", range(40))
def test_the_machine_repeats_every_choice_and_no_smaller_one_does(seed):
    rng = random.Random(seed)
    trajectories = sample(rng, nodes=4, episodes=rng.randint(1, 5), length=9)
    machine, least = smallest_machine(trajectories)
    assert repeats(machine, trajectories) and least == machine.nodes <= 4
    assert machine.nodes == 1 or not some_machine_repeats(machine.nodes - 1, trajectories)


def test_two_nodes_remember_an_event_that_no_short_window_can():
    trajectories = [(cue, "x", *("b", "x") * 40, "c", f"to {cue}", "τ") for cue in "lr"]
    assert smallest_machine(trajectories).machine.nodes == 2


def test_a_search_that_runs_out_still_repeats_every_choice_but_claims_no_proof(monkeypatch):
    monkeypatch.setattr(exact, "MAX_WORK", 100)
    trajectories = sample(random.Random(0), nodes=200, episodes=6, length=20)
    machine, least = smallest_machine(trajectories)
    assert repeats(machine, trajectories) and least < machine.nodes


def test_a_completed_machine_has_a_rule_for_every_node_and_state_and_marks_its_guesses():
    machine = smallest_machine([("a", "x", "b", "z", "a", "y", "τ")]).machine.completed("abc")
    assert sorted(rule[:2] for rule in machine.rules) == list(itertools.product((0, 1), "abc"))
    assert {rule.goal for rule in machine.rules if rule.state == "b"} == {"z"}
    assert [rule.guessed for rule in machine.rules] == [False] * 3 + [True] * 3
