"""MiniGrid's DoorKey: fetch a key, unlock a door, and walk to the green square.

subgoal train examples/doorkey.py:task
"""

import subgoal


def facts(env):
    doors = [thing for thing in env.grid.grid if thing and thing.type == "door"]
    return {"has_key": env.carrying is not None, "door_open": doors[0].is_open}


def doorkey(size, steps):
    # No goal names the green square: the agent can always pursue the task's own reward.
    return subgoal.Task(
        env=f"minigrid:MiniGrid-DoorKey-{size}x{size}-v0",
        facts=facts,
        goals=[
            subgoal.Goal("key", reached="has_key", once=True),
            subgoal.Goal("door", reached="door_open", once=True),
        ],
        success=lambda observation, info: info["previous"]["reward"] > 0,
        steps=steps,
    )


task = doorkey(8, steps=200_000)
small = doorkey(5, steps=50_000)
large = doorkey(16, steps=300_000)
