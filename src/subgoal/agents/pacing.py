"""Defaults that fit the pace of a task whose goals are positions.

There one move changes little. With the usual discount a far position would be worth nothing, and
with a milder one the gaps between actions would be lost in the network's errors. So the horizon
follows the time limit, and an action is held for several moves.
"""

from typing import Any

from subgoal.tasks.spec import TaskSpec

_USUAL_LIMIT = 200
_HORIZONS_PER_EPISODE = 4
_SHORTEST_HORIZON, _LONGEST_HORIZON = 20, 250
_CHOICES_PER_HORIZON = 30
_CHOICES_TO_CROSS = 2
"""At the least, over the distance within which a position is reached, or it would be overshot."""
_MOVES_PER_UPDATE, _MOST_CHOICES_PER_UPDATE = 16, 8


def paced(task: TaskSpec) -> dict[str, Any]:
    horizon = (task.max_steps or _USUAL_LIMIT) // _HORIZONS_PER_EPISODE
    horizon = min(max(horizon, _SHORTEST_HORIZON), _LONGEST_HORIZON)
    repeat = min(horizon // _CHOICES_PER_HORIZON, (task.pace or 0) // _CHOICES_TO_CROSS)
    repeat = 1 if task.action_mask else max(repeat, 1)
    gamma = round(1 - 1 / horizon, 4)
    return {
        "goals.timeout": horizon,
        "controller.gamma": gamma,
        "meta.gamma": gamma,
        "controller.repeat": repeat,
        "controller.every": min(_MOVES_PER_UPDATE // repeat, _MOST_CHOICES_PER_UPDATE),
    }
