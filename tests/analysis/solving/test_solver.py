import math
import random
from pathlib import Path

import gymnasium as gym
import pytest
from analysis import brute_force
from probes import slow

import subgoal

COURIER = f"{Path(__file__).parents[3]}/examples/courier.py:task"


def figures(solution):
    return solution.optimal, solution.memoryless, solution.random, solution.memory_nodes


@pytest.mark.parametrize(
    ("task", "settings", "expected"),
    [
        ("corridor", {"task.visits": 1}, (1, 1, 0.459771, 1)),
        ("corridor", {}, (1, 0.01, 0.174312, 2)),
        ("stochastic-corridor", {}, (0.4225, 0.326994, 0.030116, 2)),
        ("landmark-grid", {}, (1, 0, 0.031248, 3)),
    ],
)
def test_the_papers_tasks_have_their_known_values(task, settings, expected):
    assert figures(subgoal.solve(task, settings)) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"length": 3, "visits": 2, "slip": 0.3, "limit": 6},
        {"length": 3, "visits": 3, "slip": 0.0, "limit": 6},
        {"length": 4, "visits": 0, "slip": 0.5, "limit": 1},
        {"length": 4, "visits": 2, "slip": 0.0, "limit": 3},
        {"length": 5, "visits": 1, "slip": 0.7, "limit": 4},
        {"length": 5, "visits": 3, "slip": 0.2, "limit": 15},
        {"length": 5, "visits": 2, "slip": 0.9, "limit": 3},
    ],
)
def test_small_corridors_agree_with_trying_every_policy(settings):
    solution, plain = (
        subgoal.solve("corridor", {"task": settings}),
        brute_force.corridor(**settings),
    )
    optimal, memoryless = brute_force.seeing_the_state(plain), brute_force.best_machine(plain, 1)
    expected = (optimal, memoryless, brute_force.random_return(plain))
    assert figures(solution)[:3] == pytest.approx(expected, abs=1e-9)
    if settings["length"] == 3:
        enough = brute_force.best_machine(plain, 2) > optimal - 1e-9
        assert solution.memory_nodes == (2 if enough else 3)


@pytest.mark.parametrize("visits", [2, 10])
def test_a_corridor_of_30_cells_needs_a_node_for_each_visit(visits):
    solution = subgoal.solve("corridor", {"task.length": 30, "task.visits": visits})
    chance = brute_force.random_return(brute_force.corridor(30, visits))
    assert figures(solution) == pytest.approx((1, 0.01, chance, visits))


@pytest.mark.parametrize("seed", [*range(24), *map(slow, range(24, 80))])
def test_random_tasks_agree_with_trying_every_small_machine(seed):
    task, plain = brute_force.random_table(random.Random(seed), on_rails=seed % 2)
    solution = subgoal.solve(task, effort=0.02)
    one, two = (brute_force.best_machine(plain, nodes) for nodes in (1, 2))
    assert solution.memoryless == pytest.approx(one)
    assert solution.random == pytest.approx(brute_force.random_return(plain))
    lower, upper = solution.bounds["optimal"]
    assert one - 1e-9 <= lower <= upper == pytest.approx(brute_force.seeing_the_state(plain))
    if solution.optimal is None:
        assert not solution.history_determines_state and solution.memory_nodes is None
    else:
        least = 1 if one > upper - 1e-9 else 2 if two > upper - 1e-9 else 3
        fewest, most = solution.bounds["memory_nodes"]
        assert min(fewest, 3) <= least <= most and solution.needs_memory == (least > 1)
        assert least == 3 or solution.memory_nodes == least


def test_a_state_that_no_history_reveals_gives_only_bounds():
    guesses = [[[(1, 0, float(action == coin), True)] for action in (0, 1)] for coin in (0, 1)]
    task, _ = brute_force.tabular(guesses, [0.5, 0.5], looks=[0, 0], horizon=1)
    solution = subgoal.solve(task, effort=0.01)
    assert figures(solution) == (None, 0.5, 0.5, None)
    assert solution.bounds["optimal"] == (0.5, 1) and solution.needs_memory is None


def test_a_search_that_runs_out_gives_bounds_around_the_truth():
    solution = subgoal.solve("stochastic-corridor", effort=1e-3)
    lower, upper = solution.bounds["memoryless"]
    assert solution.memoryless is None and lower < 0.326995 < upper < math.inf


def test_the_courier_must_remember_one_of_three_addresses():
    # Each of two drives is held up a quarter of a time on average, at 0.1 a time.
    optimal, memoryless, _, nodes = figures(subgoal.solve(COURIER))
    assert (optimal, memoryless, nodes) == pytest.approx((0.95, 0.95 / 3, 3))


def test_gymnasiums_tables_are_solved_over_their_actions():
    assert subgoal.solve("FrozenLake-v1", effort=0.01).optimal == pytest.approx(0.7442, abs=1e-4)
    cliff = subgoal.solve("CliffWalking-v1", horizon=30)
    assert (cliff.optimal, cliff.memoryless, cliff.needs_memory) == (-13, -13, False)


def test_a_table_that_leaves_out_what_step_does_is_refused():
    fickle = subgoal.Task(lambda: gym.make("Taxi-v4", fickle_passenger=True))
    with pytest.raises(subgoal.UsageError, match="does more than `P`"):
        subgoal.solve(fickle)


def test_a_table_with_the_wrong_chances_is_refused():
    class Gusty(gym.envs.toy_text.FrozenLakeEnv):
        def step(self, action):
            if self.np_random.random() < 0.5:
                self.s, reward, ended = self.P[self.s][action][0][1:]
                return self.s, reward, ended, False, {}
            return super().step(action)

    with pytest.raises(subgoal.UsageError, match=r"met a chance of 0\.333"):
        subgoal.solve(subgoal.Task(lambda: gym.wrappers.TimeLimit(Gusty(), 100)))
