"""BabyAI: do what a sentence says. The mission stays text, and no goal reads it.

subgoal train examples/babyai.py:go_to
"""

from gymnasium.spaces import MultiDiscrete

import subgoal

# MiniGrid's codes for a door, key, ball or box, and for its colour.
THINGS = MultiDiscrete([4, 6], start=[4, 0])
# In the agent's view, the cell ahead is at (3, 5), and what it carries is at (3, 6).
face = subgoal.Goal("face", space=THINGS, achieved=lambda seen, info: seen["image"][3, 5, :2])
hold = subgoal.Goal("hold", space=THINGS, achieved=lambda seen, info: seen["image"][3, 6, :2])


def level(name, goal, steps):
    return subgoal.Task(
        env=f"minigrid:BabyAI-{name}-v0",
        goals=[goal],
        success=lambda observation, info: info["previous"]["reward"] > 0,
        steps=steps,
    )


go_to = level("GoToLocal", face, steps=300_000)
pick_up = level("PickupLoc", hold, steps=2_000_000)
in_order = level("GoToSeqS5R2", face, steps=2_000_000)
