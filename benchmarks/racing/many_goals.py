"""The gridworld with few goals and with ten times as many: to see a thing at a given place."""

import dataclasses

import subgoal


def with_goals(count):
    goals = [
        subgoal.Goal(f"see {index}", reached=lambda seen, _, at=index: seen.ravel()[at] > 0)
        for index in range(count)
    ]
    return dataclasses.replace(subgoal.find_task("gridworld"), goals=goals, name="")


goals_3, goals_30 = with_goals(3), with_goals(30)
