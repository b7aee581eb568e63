"""Jobs on a map: visit places in a set order. Only a finished job pays, and progress is hidden."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from subgoal.tasks.builtin.drawing import BLACK, GREY, WHITE, distinct_colours, draw_cells
from subgoal.tasks.jax_env import JaxEnv, Outcome
from subgoal.tasks.task import Goal, Task

START, HAZARD, WALL = "@", "x", "#"
_MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_NOTHING = -1


class Job(NamedTuple):
    shown: tuple[int, ...]
    """How the agent is told of it."""
    chains: Sequence[str]
    """Each is the letters of places to visit in turn. Chains may be interleaved."""
    then: str = ""
    """The places to visit in turn after all the chains."""


class JobState(NamedTuple):
    cell: Int[Array, " 2"]
    job: Int[Array, ""]
    done: Bool[Array, " visits"]


class Jobs(JaxEnv):
    """The agent sees its row, its column and its job. Entering a hazard ends the episode.

    Args:
        rows: The map, with a letter for each place.
        places: The letters, in the order that `info["at"]` numbers them.
        jobs: Each episode draws one.
        max_steps: The time limit.
        thin_walls: Cells are the map's odd rows and columns, and walls lie between them.
        codes: How many values each number that is shown can have; by default, as in these jobs.
    """

    def __init__(
        self,
        rows: Sequence[str],
        places: str,
        jobs: Sequence[Job],
        max_steps: int,
        thin_walls: bool = False,
        codes: Sequence[int] = (),
    ) -> None:
        self.map, self.stride = np.array([list(row) for row in rows]), 1 + thin_walls
        cells = self.map[1 : -1 : self.stride, 1 : -1 : self.stride]
        beside = [np.roll(self.map, -move, (0, 1)) for move in _MOVES]
        self.open = np.stack(beside, -1)[1 : -1 : self.stride, 1 : -1 : self.stride] != WALL
        self.start, self.hazard = np.argwhere(cells == START)[0], cells == HAZARD
        self.place = np.vectorize(places.find)(cells)
        self.shown, self.max_steps = np.array([job.shown for job in jobs]), max_steps
        self.visits, self.needs = _tables(jobs, places)
        codes = codes or (self.shown.max(axis=0) + 1).tolist()
        self.observation_space = gym.spaces.MultiDiscrete([*cells.shape, *codes])
        self.action_space = gym.spaces.Discrete(len(_MOVES))

    def reset(self, key: PRNGKeyArray) -> JobState:
        job = (jax.random.uniform(key) * len(self.shown)).astype(int)
        return JobState(jnp.asarray(self.start), job, jnp.asarray(self.visits == _NOTHING)[job])

    def step(self, state: JobState, action: Array, key: PRNGKeyArray) -> Outcome:
        move = jnp.asarray(_MOVES)[action] * jnp.asarray(self.open)[*state.cell, action]
        cell = state.cell + move
        due = jnp.all(state.done | ~jnp.asarray(self.needs)[state.job], axis=1)
        here = jnp.asarray(self.visits)[state.job] == jnp.asarray(self.place)[*cell]
        done = state.done | (due & here)
        over = done.all() | jnp.asarray(self.hazard)[*cell]
        return Outcome(JobState(cell, state.job, done), done.all().astype(float), over)

    def observe(self, state: JobState) -> Array:
        return jnp.append(state.cell, jnp.asarray(self.shown)[state.job])

    def facts(self, state: JobState) -> dict[str, Any]:
        return {"at": jnp.asarray(self.place)[*state.cell], "success": state.done.all()}

    def render(self, state: JobState) -> np.ndarray:
        colours = np.where((self.map == WALL)[..., None], GREY, WHITE)
        cells = colours[1 : -1 : self.stride, 1 : -1 : self.stride]
        palette = distinct_colours(self.place.max() + 2)
        cells[self.place != _NOTHING] = palette[1:][self.place[self.place != _NOTHING]]
        cells[self.hazard], cells[*state.cell] = palette[0], BLACK
        return draw_cells(colours)


def _tables(jobs: Sequence[Job], places: str) -> tuple[np.ndarray, np.ndarray]:
    """For each job, the place of each visit, and the visits that have to come before it."""
    most = max(len("".join(job.chains) + job.then) for job in jobs)
    visits, needs = np.full((len(jobs), most), _NOTHING), np.zeros((len(jobs), most, most), bool)
    for number, job in enumerate(jobs):
        at = 0
        for chain, waits in [*((chain, False) for chain in job.chains), (job.then, True)]:
            first = 0 if waits else at
            for letter in chain:
                visits[number, at], needs[number, at, first:at] = places.index(letter), True
                at += 1
    return visits, needs


def task_of(env: Jobs, names: Mapping[str, str]) -> Task:
    """With a goal for each kind of place, whose `names` are by letter."""

    def reach(number: int, name: str) -> Goal:
        return Goal(name, lambda _, info: info["at"] == number)

    return Task(env, [reach(*each) for each in enumerate(names.values())], success="success")
