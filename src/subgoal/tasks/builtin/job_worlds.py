"""Three worlds of jobs. Office and Craft follow Toro Icarte and others (2018), who tell their
agents how far a job has come. Here that is hidden."""

import itertools

import numpy as np

from subgoal.errors import UsageError
from subgoal.tasks.builtin.catalogue import CraftSettings, ErrandsSettings, OfficeSettings
from subgoal.tasks.builtin.jobs import START, WALL, Job, Jobs, task_of
from subgoal.tasks.task import Task

_TOWN = (
    "###########",
    "#a...b...c#",
    "#.........#",
    "#.........#",
    "#.........#",
    "#.d..@..e.#",
    "#.........#",
    "#.........#",
    "#.........#",
    "#f...g...h#",
    "###########",
)
_STATIONS = {letter: f"station {number}" for number, letter in enumerate("abcdefgh")}
_HELD_OUT_SUMS = 5

_OFFICE = (
    "#########################",
    "#. . .#. . .#. . .#. . .#",
    "#     #     #     #     #",
    "#. B . . x . . x . . C .#",
    "#     #     #     #     #",
    "#. . .#c . .#. . .#. . .#",
    "### ##### ##### ##### ###",
    "#. . .#. . .#. . .#. . .#",
    "#     #     #     #     #",
    "#. x .#. o .#. m .#. x .#",
    "#     #     #     #     #",
    "#. . .#. . .#. . .#. . .#",
    "### ################# ###",
    "#. . .#. . .#. . c#. . .#",
    "#     #     #     #     #",
    "#. A @ . x . . x . . D .#",
    "#     #     #     #     #",
    "#. . .#. . .#. . .#. . .#",
    "#########################",
)
_ROOMS = {"c": "coffee", "m": "mail", "o": "office", "A": "A", "B": "B", "C": "C", "D": "D"}
OFFICE_JOBS = {
    "coffee": (["c"], "o"),
    "mail": (["m"], "o"),
    "coffee and mail": (["c", "m"], "o"),
    "patrol": (["ABCD"], ""),
}

_MATERIALS = {"w": "wood", "g": "grass", "i": "iron", "o": "gold", "e": "gem"}
_WORKSHOPS = {"T": "toolshed", "B": "workbench", "F": "factory"}
CRAFT_JOBS = {
    "plank": (["w"], "T"),
    "stick": (["w"], "B"),
    "cloth": (["g"], "F"),
    "rope": (["g"], "T"),
    "bridge": (["i", "w"], "F"),
    "bed": (["wT", "g"], "B"),
    "axe": (["wB", "i"], "T"),
    "shears": (["w", "i"], "B"),
    "gold": (["i", "w"], "Fo"),
    "gem": (["wB", "i"], "Te"),
}


def errands(settings: ErrandsSettings) -> Task:
    letters = "".join(_STATIONS)
    orders = list(itertools.permutations(range(len(letters)), settings.stops))
    if settings.order and settings.order not in orders:
        raise UsageError(
            f"task.order cannot be {list(settings.order)}. Give {settings.stops} different "
            f"stations, from 0 to {len(letters) - 1}."
        )
    drawn = [order for order in orders if sum(order) % _HELD_OUT_SUMS or not settings.hold_out]
    asked = [settings.order] if settings.order else drawn
    jobs = [Job(order, ["".join(letters[stop] for stop in order)]) for order in asked]
    codes = [len(letters)] * settings.stops
    return task_of(Jobs(_TOWN, letters, jobs, settings.max_steps, codes=codes), _STATIONS)


def office(settings: OfficeSettings) -> Task:
    jobs = [Job((number,), *job) for number, job in enumerate(OFFICE_JOBS.values())]
    env = Jobs(_OFFICE, "".join(_ROOMS), jobs, settings.max_steps, thin_walls=True)
    return task_of(env, _ROOMS)


def craft(settings: CraftSettings) -> Task:
    """Five of each material and two of each workshop lie scattered around a start in the middle."""
    things, side = [*"".join(_MATERIALS) * 5, *"".join(_WORKSHOPS) * 2], settings.side
    field = np.array(things + ["."] * (side**2 - 1 - len(things)))
    # NumPy promises that this generator's numbers never change.
    field = np.insert(np.random.RandomState(settings.map).permutation(field), side**2 // 2, START)
    rows = ["".join(row) for row in np.pad(field.reshape(side, side), 1, constant_values=WALL)]
    jobs = [Job((number,), *job) for number, job in enumerate(CRAFT_JOBS.values())]
    names = _MATERIALS | _WORKSHOPS
    return task_of(Jobs(rows, "".join(names), jobs, settings.max_steps), names)
