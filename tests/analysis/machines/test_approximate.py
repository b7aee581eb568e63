import random

from subgoal.analysis.machines.approximate import closest_machine


def noisy(goals_for, seed=0):
    """Episodes in which one goal in twenty is a slip."""
    rng = random.Random(seed)
    for _ in range(200):
        states = rng.choices("abc", k=6)
        goals = [rng.choice("xyz") if rng.random() < 0.05 else goal for goal in goals_for(states)]
        yield (*(symbol for pair in zip(states, goals, strict=True) for symbol in pair), "τ")


def has_seen_c(states):
    return ["y" if "c" in states[:at] else "x" for at in range(len(states))]


def test_slips_do_not_hide_the_machine_behind_them():
    machine = closest_machine(noisy(has_seen_c))
    assert machine.nodes == 2
    assert list(machine.run("abbabacabcab")) == has_seen_c("abbabacabcab")


def test_slips_alone_are_not_taken_for_memory():
    machine = closest_machine(noisy(lambda states: ["xyz"["abc".index(s)] for s in states]))
    assert sorted(rule[:4] for rule in machine.rules) == [
        (0, state, goal, 0) for state, goal in zip("abc", "xyz", strict=True)
    ]
