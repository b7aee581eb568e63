"""One maze, paid in several ways and given poor goals. None should change much what is learned."""

import dataclasses

import gymnasium as gym
from awkward_goals import Vault, on

from subgoal import Goal, Task

PIT = (5, 2)


class PaidVault(Vault):
    """With a `penalty`, one cell on the way is a pit that ends the episode."""

    def __init__(self, pay, cost, penalty):
        self.pay, self.cost, self.penalty = pay, cost, penalty

    def step(self, action):
        seen, reward, found, _, info = super().step(action)
        fell = bool(self.penalty) and self.place == PIT
        return seen, self.pay * reward - self.cost - self.penalty * fell, found or fell, False, info


class DecoyVault(Vault):
    """Here the pit pays a fifth of the treasure."""

    def step(self, action):
        seen, reward, found, _, info = super().step(action)
        settled = self.place == PIT
        return seen, reward + 0.2 * settled, found or settled, False, info


def vault(pay=1.0, cost=0.0, penalty=0.0, more_goals=()):
    return Task(
        env=lambda: gym.wrappers.TimeLimit(PaidVault(pay, cost, penalty), 100),
        goals=[on("lever", "L"), on("gate", "G"), on("treasure", "T"), *more_goals],
        success=lambda _, info: info["tile"] == "T",
        steps=60_000,
    )


def at(axis, number):
    return Goal(f"{('row', 'column')[axis]} {number}", lambda seen, _: seen[axis] == number)


def stripe(width):
    return Goal(f"stripe {width}", lambda seen, _: (seen[0] + seen[1]) % width == 0)


plain = vault()
tiny = vault(pay=0.001)
huge = vault(pay=1000.0)
only_costs = vault(pay=0.0, cost=1.0)
pit = vault(penalty=1.0, more_goals=[Goal("pit", lambda seen, _: tuple(seen[:2]) == PIT)])
decoy = dataclasses.replace(pit, env=lambda: gym.wrappers.TimeLimit(DecoyVault(), 100))
# Some of these never hold, and others come to hold on most moves.
_useless = [*(at(0, n) for n in range(7)), *(at(1, n) for n in range(11)), stripe(2), stripe(3)]
useless_goals = dataclasses.replace(plain, goals=[*plain.goals, *_useless])
