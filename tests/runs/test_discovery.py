import dataclasses
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from analysis.discovery.mazes import maze
from probes import ROOT, train

import subgoal
from subgoal.tasks.conditions import Condition
from subgoal.tasks.goal_file import GoalEntry, read_goals, with_goals

PIXELS = {
    "space": gym.spaces.Box(0, 255, (16, 16, 3), np.uint8),
    "view": lambda env: np.full((16, 16, 3), 99 + 9 * env.place[0] + env.place[1], np.uint8),
}


def discovered(task, steps):
    found = subgoal.find_task(task)
    subgoal.discover(found, "goals.toml", steps=steps)
    return with_goals(found, "goals.toml")


def test_the_key_and_the_door_are_found_from_doorkeys_view_alone():
    task = discovered("minigrid:MiniGrid-DoorKey-5x5-v0", 3_000)
    key, door = task.goals
    env = task.make_env()
    env.action_space.seed(0)
    step, world = env.reset(seed=0), env.unwrapped
    gate = next(thing for thing in world.grid.grid if thing and thing.type == "door")
    while not gate.is_open:
        assert key.reached(*step) == (world.carrying is not None) and not door.reached(*step)
        step = env.step(env.action_space.sample())[::4]
    assert door.reached(*step)


def test_the_pick_up_is_found_inside_taxis_one_number():
    task = discovered("Taxi-v4", 8_000)
    (goal,), taxi = task.goals, task.make_env().unwrapped
    aboard = [list(taxi.decode(state))[2] == 4 for state in range(500)]
    assert [goal.reached(state, {}) for state in range(500)] == aboard


def test_the_goals_of_the_four_rooms_are_its_doorways():
    task = discovered(f"{ROOT}/examples/rooms.py", 8_000)
    cells = list(np.ndindex(13, 13))
    held = [[cell for cell in cells if goal.reached(np.array(cell), {})] for goal in task.goals]
    assert sorted(held) == [[(3, 6)], [(6, 2)], [(7, 9)], [(10, 6)]]


def test_a_seed_gives_one_result_and_only_allowed_actions_for_exactly_its_steps():
    taken = []

    def make():
        env = gym.make("Taxi-v4")

        def note(action):
            taken.append(env.unwrapped.action_mask(env.unwrapped.s)[action])
            return action

        return gym.wrappers.TransformAction(env, note, None)

    task = subgoal.Task(env=make, action_mask="action_mask")
    first, again, other = (subgoal.discover(task, steps=700, seed=seed) for seed in (1, 1, 2))
    assert first == again and first.goals != other.goals
    surveyed = 200
    assert taken == [1] * 3 * (surveyed + 700)


@pytest.mark.parametrize(
    ("task", "cause"), [(maze(**PIXELS), "is a picture"), ("Pendulum-v1", "is continuous")]
)
def test_what_cannot_be_read_is_refused_with_the_cause_and_the_mend(task, cause):
    with pytest.raises(subgoal.UsageError, match=f"observation {cause}.*Give the task `facts`"):
        subgoal.discover(task, "goals.toml", steps=600)
    assert not Path("goals.toml").exists()


def test_facts_are_enough_where_the_observation_is_a_picture():
    task = maze(**PIXELS, facts=lambda env: {"key": "K" in env.touched, "odd": object()})
    found = subgoal.discover(task, steps=2_000)
    assert [goal.name for goal in found.goals] == ["key"]
    assert "is a picture" in found.notes[-1] and "odd is not always" in found.notes[-1]


def test_a_fault_in_the_task_names_its_step():
    task = maze(facts=lambda env: {"late": 1 / (int(env.np_random.integers(400)) - 7)})
    with pytest.raises(subgoal.TaskError, match=r"At step \d+ .*`facts` raised ZeroDivisionError"):
        subgoal.discover(task)


def test_a_file_is_replaced_only_while_nobody_has_edited_it():
    path, task = Path("new/goals.toml"), maze(facts=lambda env: {"key": "K" in env.touched})
    for seed in (0, 1):
        found = subgoal.discover(task, path, steps=500, seed=seed)
        assert read_goals(path) == found.goals
    path.write_text(edited := path.read_text().replace('name = "key"', 'name = "mine"'))
    with pytest.raises(subgoal.UsageError, match="is not as `discover` left it"):
        subgoal.discover(task, path, steps=500)
    assert path.read_text() == edited


def test_a_run_keeps_its_goals_and_refuses_to_resume_with_others():
    def at(cell):
        return [GoalEntry("there", Condition(observation=cell))]

    small = {"training.envs": 4, "training.period": 4}
    first = train("corridor", "ppo", small, goals=at(6), steps=64, out="run")
    longer = train("corridor", "ppo", small, steps=256, out="run")
    assert longer.summary.seeds[0].steps >= 256 and first.spec.goal_names[0] == "there"
    own = dataclasses.replace(subgoal.find_task("corridor"), name="mine")
    for run in (longer, subgoal.load("run"), subgoal.load("run", own)):
        (goal,) = run.task.goals
        assert [bool(goal.reached(cell, {})) for cell in np.eye(7)] == [False] * 6 + [True]
    with pytest.raises(subgoal.UsageError, match="goal 'there' had other tests"):
        train("corridor", "ppo", small, goals=at(5), steps=512, out="run")
