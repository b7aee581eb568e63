"""Finite tasks stated plainly, and solved by trying everything. It shares no code with `solve`."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym

import subgoal


class Plain(NamedTuple):
    starts: dict
    outcomes: Callable
    """From a state and a choice to (probability, next state, reward, terminated)."""
    observe: Callable
    observations: range
    choices: range
    horizon: int


def value(task, decide, combine=max):
    """`decide(node, state)` lists (choice, next node), and `combine` joins what each earns."""

    @functools.cache
    def ahead(state, node, left):
        return left and combine(
            [
                sum(
                    chance * (reward + (0 if ends else ahead(target, following, left - 1)))
                    for chance, target, reward, ends in task.outcomes(state, choice)
                )
                for choice, following in decide(node, state)
            ]
        )

    return sum(chance * ahead(state, 0, task.horizon) for state, chance in task.starts.items())


def seeing_the_state(task, combine=max):
    return value(task, lambda *_: [(choice, 0) for choice in task.choices], combine)


def random_return(task):
    return seeing_the_state(task, lambda values: sum(values) / len(values))


def best_machine(task, nodes):
    inputs = list(itertools.product(range(nodes), task.observations))
    outputs = list(itertools.product(task.choices, range(nodes)))

    def earned(responses):
        table = dict(zip(inputs, responses, strict=True))
        return value(task, lambda node, state: [table[node, task.observe(state)]])

    return max(map(earned, itertools.product(outputs, repeat=len(inputs))))


def corridor(length=7, visits=2, slip=0.0, limit=20):
    """Walks to the right are summed by the formula for the gambler's ruin."""

    @functools.cache
    def outcomes(state, goal):
        cell, seen = state
        odds = slip / (1 - slip)
        arrives = float(goal > 0)
        if goal > cell:
            arrives = cell / goal if odds == 1 else (1 - odds**cell) / (1 - odds**goal)
        after = (goal, min(visits, seen + (cell < goal == length - 1)))
        return [
            (arrives, after, 0, goal == 0),
            (1 - arrives, 0, 1 if seen == visits else 0.01, True),
        ]

    cells = range(length)
    return Plain({(length // 2, 0): 1}, outcomes, lambda state: state[0], cells[1:], cells, limit)


class TableEnv(gym.Env):
    def __init__(self, table, chances):
        self.P, self.initial_state_distrib = table, chances
        self.observation_space = gym.spaces.Discrete(len(table))
        self.action_space = gym.spaces.Discrete(len(table[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = int(self.np_random.choice(len(self.P), p=self.initial_state_distrib))
        return self.s, {}

    def step(self, action):
        listed = self.P[self.s][action]
        drawn = self.np_random.choice(len(listed), p=[outcome[0] for outcome in listed])
        _, self.s, reward, terminated = listed[drawn]
        return self.s, reward, terminated, False, {}


def tabular(table, chances, looks, horizon):
    """One task twice: as a user gives it to `solve`, and plainly."""

    def make():
        env = gym.wrappers.TransformObservation(TableEnv(table, chances), looks.__getitem__, None)
        return gym.wrappers.TimeLimit(env, horizon)

    plain = Plain(
        dict(enumerate(chances)),
        lambda state, action: table[state][action],
        looks.__getitem__,
        range(max(looks) + 1),
        range(len(table[0])),
        horizon,
    )
    return subgoal.Task(make), plain


def random_table(rng, on_rails):
    """Four states that look like two. On rails, how a state looks fixes how the next one does."""
    looks = [0, 1, 0, 1]
    next_looks = [[rng.choice([0, 1, 0, 1, None]) for _ in range(2)] for _ in range(2)]

    def outcomes(look):
        reward, chance = rng.choice([0, 0, 1, -1, 0.5]), rng.choice([1, 1, 0.5, 0.9])
        if on_rails:
            target = (look or 0) + rng.choice([0, 2])
            return [(chance, target, reward, look is None), (1 - chance, 0, 0, True)]
        return [(p, rng.randrange(4), reward, rng.random() < 0.2) for p in (chance, 1 - chance)]

    table = [[outcomes(look) for look in next_looks[looks[state]]] for state in range(4)]
    starts = [1, 0, 0, 0] if on_rails or rng.random() < 0.6 else [0.5, 0.25, 0.25, 0]
    return tabular(table, starts, looks, horizon=rng.randint(1, 6))
