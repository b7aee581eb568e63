"""Goals for more of MiniGrid. Each environment is the public one, unchanged.

subgoal train examples/minigrid_tasks.py:unlock
"""

import subgoal
from subgoal import Goal


def facts(env):
    doors = [thing for thing in env.grid.grid if thing and thing.type == "door"]
    opened = [door.color for door in doors if door.is_open]
    return {
        "has_key": getattr(env.carrying, "type", None) == "key",
        "hands_free": env.carrying is None,
        "unlocked": not any(door.is_locked for door in doors),
        "opened": opened,
        "place": tuple(map(int, env.agent_pos)),
    }


def minigrid(name, goals, steps):
    return subgoal.Task(
        env=f"minigrid:MiniGrid-{name}-v0",
        facts=facts,
        goals=goals,
        success=lambda observation, info: info["previous"]["reward"] > 0,
        steps=steps,
    )


key = Goal("key", reached="has_key", once=True)
door = Goal("unlock", reached="unlocked", available="has_key")
drop = Goal(
    "drop key",
    reached=lambda _, info: info["unlocked"] and info["hands_free"],
    available="unlocked",
)
red = Goal("red door", reached=lambda _, info: "red" in info["opened"])
blue = Goal("blue door", reached=lambda _, info: "blue" in info["opened"])
# Places only. A goal such as "face the matching object" would give the answer away.
look = Goal("start room", reached=lambda _, info: info["place"][0] == 1, once=True)
fork = Goal("fork", reached=lambda _, info: info["place"] == (5, 3), once=True)
left = Goal("left arm", reached=lambda _, info: info["place"] == (5, 2), available=fork.reached)
right = Goal("right arm", reached=lambda _, info: info["place"] == (5, 4), available=fork.reached)

unlock = minigrid("Unlock", [key, door], steps=50_000)
key_corridor = minigrid("KeyCorridorS3R1", [key, door, drop], steps=50_000)
key_corridor_large = minigrid("KeyCorridorS3R3", [key, door, drop], steps=400_000)
red_blue_doors = minigrid("RedBlueDoors-6x6", [red, blue], steps=200_000)
memory = minigrid("MemoryS7", [look, fork, left, right], steps=500_000)
