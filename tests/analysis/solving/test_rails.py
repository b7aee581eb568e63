import math
import random

import pytest
from analysis import brute_force
from probes import slow

import subgoal
from subgoal.analysis.solving.folding import build_model
from subgoal.analysis.solving.rails import find_rails, try_every_route


@pytest.mark.parametrize("seed", [*range(16), *map(slow, range(16, 40))])
def test_playing_every_route_at_once_finds_the_best_memoryless_return(seed):
    task, plain = brute_force.random_table(random.Random(seed), on_rails=True)
    model = build_model(task)
    best = try_every_route(model, find_rails(model), -math.inf)
    assert best == pytest.approx(brute_force.best_machine(plain, 1))


def test_a_door_that_opens_only_with_a_key_is_not_on_rails():
    stay, take_key, leave = [(1, 0, 0, False)], [(1, 1, 0, False)], [(1, 0, 1, True)]
    task, _ = brute_force.tabular([[stay, take_key], [leave, take_key]], [1, 0], [0, 0], horizon=3)
    assert find_rails(build_model(task)) is None


def test_too_many_routes_are_not_tried():
    model = build_model(subgoal.find_task("stochastic-corridor", {"length": 30}))
    assert try_every_route(model, find_rails(model), 0) is None
