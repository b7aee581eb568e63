import gymnasium as gym
import numpy as np
import pytest
from analysis.discovery.mazes import LOCKED, maze

import subgoal

STEPS = 5_000


def names(task, steps=STEPS):
    return [goal.name for goal in subgoal.discover(task, steps=steps).goals]


def things(env):
    return {"touched": env.touched}


def test_lasting_changes_come_in_order_and_one_that_the_reward_does_not_need_is_left_out():
    found = subgoal.discover(maze(facts=things), steps=STEPS)
    key, door, *_ = found.goals
    assert (key.name, door.name) == ("touched has 'K'", "touched has 'D'")
    assert "never undone" in key.evidence[0] and key.name in door.evidence[-1]
    assert found.notes == ["Left out, as the reward came without them: touched has 'P'."]


def test_with_no_reward_changes_that_lead_to_each_other_come_first_and_a_note_warns():
    plan = [row.replace("*", " ") for row in LOCKED]
    found = subgoal.discover(maze(plan, facts=things), steps=STEPS)
    ranked = [goal.name for goal in found.goals]
    assert ranked[:2] == ["touched has 'K'", "touched has 'D'"] and "touched has 'P'" in ranked
    assert "No reward stood out" in found.notes[0]


@pytest.mark.parametrize("star", "* ")
def test_a_reward_for_the_key_does_not_make_the_door_look_needless(star):
    class PaysForTheKey(gym.Wrapper):
        def step(self, action):
            had = "K" in self.env.touched
            observation, reward, *rest = self.env.step(action)
            return observation, reward + (("K" in self.env.touched) > had), *rest

    plain = maze([row.replace("*", star) for row in LOCKED])
    task = subgoal.Task(env=lambda: PaysForTheKey(plain.env()), facts=things)
    assert names(task)[:2] == ["touched has 'K'", "touched has 'D'"]


def test_a_button_that_leaves_no_trace_is_found_by_the_reward_that_follows():
    plan = ["#######", "#    *#", *["#     #"] * 4, "#B    #", "#######"]
    assert "observation[0] = 6 and observation[1] = 1" in names(maze(plan))


def test_an_empty_room_gets_no_goals():
    assert names(maze(["#######", *["#     #"] * 4, "#    *#", "#######"])) == []


def test_clocks_and_noise_neither_become_goals_nor_hide_one():
    def view(env):
        noise = env.np_random.integers(3), env.np_random.normal()
        return np.array([*env.place, "K" in env.touched, env.moves, env.moves // 30, *noise])

    found = subgoal.discover(maze(space=gym.spaces.Box(-99, 99, (7,)), view=view), steps=STEPS)
    read = {condition.path for goal in found.goals for condition in goal.reached}
    assert found.goals[0].name == "observation[2] = 1" and read <= {(0,), (1,), (2,)}
    assert "4 of the 7 numbers" in found.notes[-1]


def test_a_count_gives_a_goal_for_each_step_up():
    task = maze(facts=lambda env: {"done": len(env.touched - {"P"})})
    assert names(task)[:2] == ["done >= 1", "done >= 2"]


def test_states_with_meaningless_numbers_still_show_their_bottlenecks():
    numbers = np.random.default_rng(0).permutation(6 * 9 * 2).reshape(6, 9, 2)
    task = maze(
        space=gym.spaces.Discrete(numbers.size),
        view=lambda env: numbers[*env.place, int("K" in env.touched)],
    )
    assert names(task)[:2] == [f"observation = {numbers[*at, 1]}" for at in [(4, 1), (3, 4)]]
