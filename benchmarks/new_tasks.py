"""New tasks on the goals of the built-in ones, for `start_from.py`. Each keeps its spaces."""

import numpy as np

import subgoal
from subgoal.tasks.builtin.catalogue import CraftingSettings
from subgoal.tasks.builtin.crafting import Crafting
from subgoal.tasks.builtin.gridworld import Gridworld
from subgoal.tasks.builtin.job_worlds import CRAFT_JOBS, OFFICE_JOBS
from subgoal.tasks.builtin.jobs import Job, Jobs

PLACES = {"errands": "abcdefgh", "office": "cmoABCD", "craft": "wgioeTBF"}


def with_goals_of(name, env):
    return subgoal.Task(env, subgoal.find_task(name).goals, success="success")


def world(name, jobs, half_turns=0):
    old = subgoal.find_task(name).env
    rows = np.rot90(old.map, 2 * half_turns)
    return with_goals_of(name, Jobs(rows, PLACES[name], jobs, old.max_steps, old.stride > 1))


def numbered(jobs):
    return [Job((number,), *job) for number, job in enumerate(jobs)]


def errands(direction):
    orders = subgoal.find_task("errands").env.shown.tolist()
    letters = PLACES["errands"]
    return [Job(order, ["".join(letters[n] for n in order[::direction])]) for order in orders]


class Backward(Gridworld):
    def reset(self, key):
        state = super().reset(key)
        return state._replace(order=state.order[::-1])


class LastItemFirst(Crafting):
    def observe(self, state):
        return super().observe(state._replace(order=state.order[::-1]))


# The same map, and a new reward. Jobs are as many as before, and as long.
DELIVERIES = [(["m"], "B"), (["oc"], "D"), (["A", "C"], "m"), (["DCBA"], "")]
RECIPES = [
    (["i"], "F"),
    (["g"], "B"),
    (["o"], "T"),
    (["e"], "B"),
    (["g", "o"], "T"),
    (["iB", "e"], "F"),
    (["gF", "w"], "B"),
    (["e", "g"], "F"),
    (["w", "o"], "Tg"),
    (["oF", "e"], "Bi"),
]
grid = subgoal.find_task("gridworld").env
errands_reward = world("errands", errands(-1))
office_reward = world("office", numbered(DELIVERIES))
craft_reward = world("craft", numbered(RECIPES))
gridworld_reward = with_goals_of("gridworld", Backward(grid.settings, grid.walls))
crafting_reward = with_goals_of("crafting", LastItemFirst(CraftingSettings()))

# The same reward, and the map turned upside down.
errands_map = world("errands", errands(1), half_turns=1)
office_map = world("office", numbered(OFFICE_JOBS.values()), half_turns=1)
craft_map = world("craft", numbered(CRAFT_JOBS.values()), half_turns=1)
