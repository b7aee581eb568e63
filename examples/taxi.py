"""Gymnasium's Taxi: pick a passenger up, and drop them where they want to go.

subgoal train examples/taxi.py:task
"""

import subgoal

IN_THE_TAXI = 4


def facts(env):
    _row, _column, passenger, destination = env.decode(env.s)
    return {"aboard": passenger == IN_THE_TAXI, "delivered": passenger == destination}


task = subgoal.Task(
    env="Taxi-v4",
    facts=facts,
    goals=[
        subgoal.Goal("pick up", reached="aboard"),
        subgoal.Goal("deliver", reached="delivered", available="aboard"),
    ],
    success="delivered",
    steps=500_000,
)
