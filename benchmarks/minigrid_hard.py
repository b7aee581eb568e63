"""MiniGrid tasks that need memory or exploration. Each environment is the public one, unchanged."""

from subgoal import Goal, Task


def _task(name, facts, goals, steps):
    return Task(
        env=f"minigrid:MiniGrid-{name}",
        facts=facts,
        goals=goals,
        success=lambda _, info: info["previous"]["reward"] > 0,
        steps=steps,
    )


def _where(env):
    """Places only. A goal such as "face the matching object" would give the answer away."""
    column, row = env.agent_pos
    side = int(row - env.height // 2) * (column == env.success_pos[0])
    return {"start": column == 1, "fork": (column, side) == (env.success_pos[0], 0), "side": side}


def memory(name, steps):
    goals = [
        Goal("start room", reached="start", once=True),
        Goal("fork", reached="fork", once=True),
        Goal("left arm", reached=lambda _, info: info["side"] < 0, available="fork"),
        Goal("right arm", reached=lambda _, info: info["side"] > 0, available="fork"),
    ]
    return _task(f"Memory{name}-v0", _where, goals, steps)


def _doors(env):
    doors = [thing for thing in env.grid.grid if thing and thing.type == "door"]
    # MiniGrid makes new doors for each episode, so these marks last for one.
    for door in doors:
        door.opened = door.is_open or getattr(door, "opened", False)
    return {
        "holding": getattr(env.carrying, "type", None),
        "opened": sum(door.opened for door in doors),
        "locked": sum(door.is_locked for door in doors),
        "boxes": sum(thing is not None and thing.type == "box" for thing in env.grid.grid),
    }


def _holding(*things):
    return lambda _, info: info["holding"] in things


def _rose(fact):
    return lambda _, info: info[fact] > info["previous"][fact]


def _fell(fact):
    return lambda _, info: info[fact] < info["previous"][fact]


key = Goal("key", reached=_holding("key"), available=_holding(None))
ball = Goal("ball", reached=_holding("ball"), available=_holding(None))
drop = Goal("drop", reached=_holding(None))
new_door = Goal("new door", reached=_rose("opened"))
unlock = Goal("unlock", reached=_fell("locked"), available=_holding("key"))
box = Goal("open box", reached=_fell("boxes"))

memory_7 = memory("S7", 100_000)
memory_13 = memory("S13", 300_000)
memory_17 = memory("S17Random", 1_000_000)
doorkey_16 = _task("DoorKey-16x16-v0", _doors, [key, unlock], 300_000)
_corridor = [
    new_door,
    Goal("key", reached=_holding("key"), available="locked"),
    unlock,
    Goal(
        "drop key",
        reached=lambda _, info: not (info["locked"] or info["holding"]),
        available=lambda _, info: not info["locked"],
    ),
]
key_corridor_3 = _task("KeyCorridorS3R3-v0", _doors, _corridor, 200_000)
key_corridor_4 = _task("KeyCorridorS4R3-v0", _doors, _corridor, 400_000)
key_corridor_6 = _task("KeyCorridorS6R3-v0", _doors, _corridor, 1_000_000)
_maze = [new_door, box, key, unlock, ball, drop]
obstructed_2 = _task("ObstructedMaze-2Dlhb-v1", _doors, _maze, 1_000_000)
obstructed_full = _task("ObstructedMaze-Full-v1", _doors, _maze, 5_000_000)
