"""Gymnasium-Robotics: bring a ball, a gripper or a block to a position.

pip install ".[robotics]"
subgoal train examples/robotics.py:reach
"""

import numpy as np
from gymnasium.spaces import Box

import subgoal


def position_task(name, low, high, within, success, steps):
    at = subgoal.Goal(
        "at",
        space=Box(np.float32(low), np.float32(high)),
        achieved=lambda observation, info: observation["achieved_goal"],
        within=within,
    )
    return subgoal.Task(f"gymnasium_robotics:{name}", [at], success=success, steps=steps)


reach = position_task("FetchReach-v4", [1, 0.4, 0.3], [1.7, 1.1, 0.9], 0.05, "is_success", 30_000)
push = position_task("FetchPush-v4", [1, 0.4, 0.4], [1.6, 1.1, 0.5], 0.05, "is_success", 500_000)
maze = position_task("PointMaze_Medium-v3", [-3, -3], [3, 3], 0.45, "success", 300_000)
large_maze = position_task("PointMaze_Large-v3", [-5, -3.5], [5, 3.5], 0.45, "success", 1_000_000)
