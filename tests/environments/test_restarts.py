"""Restarting from places that the agent has reached."""

import gymnasium as gym
import numpy as np
import pytest
from probes import Line, line_task, train

from subgoal import Goal, Task, TaskError, UsageError
from subgoal.agents.timestep import Action, unpack
from subgoal.environments.archive import Archive, Snapshot
from subgoal.environments.gymnasium_batch import GymnasiumBatch, Recipe
from subgoal.tasks.inference import infer_spec

CELLS = 13
CODE = np.random.default_rng(0).integers(3, size=CELLS)
LEFT, RIGHT, WAIT, STOP = range(4)


class Lock(gym.Env):
    """One of three actions leads on from each cell, and the others end the episode. Random play
    opens it once in 500,000 episodes."""

    observation_space = gym.spaces.Discrete(CELLS)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        right = action == CODE[self.cell]
        self.cell += int(right)
        return (
            self.cell,
            float(self.cell == CELLS - 1),
            not right or self.cell == CELLS - 1,
            False,
            {},
        )


def test_restarts_open_a_lock_that_random_play_cannot_and_only_whole_episodes_are_recorded():
    run = train(Task(Lock, place=lambda cell, _: cell), steps=12_000)
    assert run.summary.seeds[0].mean_return == 1
    metrics = run.metrics()
    assert set(metrics["length"][metrics["return"] == 1]) == {CELLS - 1}
    assert len(metrics["length"]) == run.summary.seeds[0].episodes
    assert metrics["length"].sum() < run.summary.seeds[0].steps / 2


def batch_on(task, excursion=3):
    """A function that gives each of two environments an action. The second restarts from places."""
    spec = infer_spec(task).spec
    batch = GymnasiumBatch(Recipe(task, spec, (False, False), 99, 1, excursion), 2)
    batch.seed([0, 1])

    def step(*given):
        waits, stops = ([each == flag for each in given] for flag in (WAIT, STOP))
        return unpack(spec, batch.step(Action(given, [0, 0], waits, stops))[1])

    step(STOP, STOP)
    return step


def test_a_restart_tells_the_goals_met_on_the_way_once_and_its_excursion_is_short():
    step = batch_on(line_task(place=lambda cell, _: 3 if cell == 3 else None))
    for _ in range(3):
        step(RIGHT, WAIT)
    now = step(STOP, STOP)
    assert (now.observation[0].tolist(), now.reached[:, 0].tolist()) == ([0, 3], [0, 1])
    now = step(RIGHT, LEFT)
    assert (now.observation[0].tolist(), now.truncated.tolist()) == ([1, 2], [0, 1])


def test_an_excursion_is_truncated_after_its_moves():
    step = batch_on(line_task(place="cell"))
    step(LEFT, LEFT)
    step(STOP, STOP)
    assert [step(LEFT, LEFT).truncated.tolist() for _ in range(3)] == [[0, 0], [0, 0], [0, 1]]


def test_the_shorter_way_to_a_place_is_kept_until_it_has_been_used():
    archive = Archive(seed=0, events=1)
    for moves in (9, 5, 6):
        archive.visit(Snapshot(Line(), moves=moves), "here")
    assert [archive.draw().moves for _ in range(2)] == [5, 5]
    archive.visit(Snapshot(Line(), moves=6), "here")
    assert archive.draw().moves == 6


def test_restarts_favour_places_that_led_to_the_rarest_event():
    archive = Archive(seed=0, events=2)
    for place, event, times in [("easy", [True, False], 50), ("hard", [False, True], 1)]:
        for attempt in range(50):
            snapshot = Snapshot(Line(), place, events=np.zeros(2, bool))
            archive.visit(snapshot, place)
            archive.note(snapshot, np.array(event) & (attempt < times))
    share = np.mean([archive.draw().observation == "hard" for _ in range(300)])
    assert share == pytest.approx(0.7 * 50 / 51 + 0.3 / 2, abs=0.06)


class Remade(Line):
    def __deepcopy__(self, _):
        env = Remade()
        env.reset()
        return env


def test_an_environment_that_copies_as_a_new_one_is_refused():
    with pytest.raises(TaskError, match="copy of the environment does not go on as it does"):
        infer_spec(line_task(Remade, place="cell"))


def test_restarts_need_a_place_that_can_be_looked_up():
    with pytest.raises(UsageError, match="needs a task with a `place`"):
        train(Task(Line, [Goal("end", lambda *_: False)]), settings={"training.restarts": 0.5})
    step = batch_on(line_task(place=lambda cell, _: [cell]))
    with pytest.raises(TaskError, match=r"`place` raised TypeError: unhashable"):
        step(RIGHT, RIGHT)
