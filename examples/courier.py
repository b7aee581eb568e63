"""A finite task of your own: read an address, fetch the parcel, and deliver it.

subgoal solve examples/courier.py:task
"""

from typing import NamedTuple

import gymnasium as gym
import jax.numpy as jnp

import subgoal

PLACES = ["office", "depot", "mill", "farm", "inn"]
OFFICE, DEPOT, *HOUSES = range(len(PLACES))


class Round(NamedTuple):
    place: int
    address: int
    loaded: bool


class Courier(subgoal.FiniteEnv):
    """An action drives to a place. The address is shown in the office, and only before loading."""

    observation_space = gym.spaces.MultiDiscrete([len(PLACES), len(PLACES)])
    action_space = gym.spaces.Discrete(len(PLACES))
    max_steps = 50

    def starts(self):
        return [(1 / len(HOUSES), Round(OFFICE, house, False)) for house in HOUSES]

    def outcomes(self, state, action):
        arrived = Round(action, state.address, state.loaded | (action == DEPOT))
        delivered = state.loaded & (action == state.address)
        return [
            (0.8, subgoal.Outcome(arrived, reward=1.0 * delivered, terminated=action > DEPOT)),
            (0.2, subgoal.Outcome(state, reward=-0.1, terminated=False)),  # held up in traffic
        ]

    def observe(self, state):
        shown = (state.place == OFFICE) & ~state.loaded
        return jnp.array([state.place, state.address * shown])


def drive_to(place):
    return subgoal.Goal(
        PLACES[place],
        reached=lambda observation, info: observation[0] == place,
        controller=lambda observation, info: place,
    )


def label(observation, info):
    place, address = observation
    return f"order:{PLACES[address]}" if address else f"at:{PLACES[place]}"


task = subgoal.Task(
    env=Courier(),
    goals=[drive_to(place) for place in range(len(PLACES))],
    label=label,
    choice_limit=4,
    steps=20_000,
)

if __name__ == "__main__":
    solution = subgoal.solve(task)
    print(f"With {solution.memory_nodes} memory nodes: {solution.optimal:.3f}")
    print(f"Without memory: {solution.memoryless:.3f}")
