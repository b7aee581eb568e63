"""The built-in tasks, against hand-worked episodes and their rules stated over again."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import subgoal
from subgoal.tasks.builtin.catalogue import TASKS

LEFT, RIGHT = 0, 1
STEPS = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def walk(task, goals, seed=0):
    """Follow the scripts through the named goals; the rewards, and whether the episode ended."""
    env, by_name, rewards = task.make_env(), {goal.name: goal for goal in task.goals}, []
    observation, info = env.reset(seed=seed)
    for goal in map(by_name.get, goals.split()):
        while not goal.reached(observation, info):
            action = goal.controller(observation, info)
            observation, reward, ended, _, info = env.step(action)
            rewards.append(round(reward, 6))
    return rewards, ended


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in TASKS),
        ("doom-corridor", {"live": True}),
        ("montezuma", {"view": 0, "sticky": 0.25}),
        ("gridworld", {"view": 0, "cued": True, "goals": 3}),
        ("four-rooms", {"observation": "pixels", "cued": True, "view": 3}),
    ],
)
def test_it_passes_gymnasiums_checks_and_renders(name, settings):
    if name == "montezuma":
        pytest.importorskip("ale_py")
    env = gym.make(TASKS[name].gymnasium_id, render_mode="rgb_array", **settings)
    check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
    env.reset(seed=0)
    assert (env.render().dtype, env.render().shape[2]) == (np.uint8, 3)
    env.close()


@pytest.mark.parametrize(
    ("settings", "goals", "moves", "paid"),
    [
        ({}, "g0", 3, 0.01),
        ({}, "g6 g0", 9, 0.01),
        ({}, "g6 g5 g6 g0", 11, 1),
        ({"visits": 1}, "g6 g0", 9, 1),
        ({"length": 9}, "g8 g7 g8 g0", 14, 1),
    ],
)
def test_the_corridor_pays_on_leaving(settings, goals, moves, paid):
    rewards, ended = walk(subgoal.find_task("corridor", settings), goals)
    assert (rewards, ended) == ([0] * (moves - 1) + [paid], True)


def test_pushing_against_the_last_cell_is_no_visit():
    env = gym.make("subgoal/Corridor-v0")
    env.reset()
    assert [env.step(move)[1] for move in [RIGHT] * 6 + [LEFT] * 6][-1] == pytest.approx(0.01)


def test_only_right_moves_slip_and_as_often_as_set():
    env = subgoal.find_task("stochastic-corridor", {"slip": 0.3}).env
    keys, start = jax.random.split(jax.random.key(0), 4000), env.reset(jax.random.key(0))
    cells = [jax.vmap(env.step, (None, None, 0))(start, a, keys).state.cell for a in (LEFT, RIGHT)]
    assert set(cells[0].tolist()) == {2}
    assert np.mean(cells[1] == 2) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("goals", "moves", "paid"),
    [
        ("g1 g0 g2 g0 g3 exit", 2 * (5 + 6 + 5) + 1, 1),
        ("g1 g0 g1 g2 g1 g0 g3 g0 exit", 5 + 5 + 5 + 3 + 3 + 5 + 5 + 5 + 1, 1),
        ("g1 g2 g0 g3 exit", 5 + 3 + 6 + 5 + 5 + 1, 0),
        ("g2 g0 g1 g0 g3 exit", 33, 0),
        ("exit", 1, 0),
    ],
)
def test_the_landmark_grid_pays_for_the_tour_as_a_subsequence(goals, moves, paid):
    rewards, ended = walk(subgoal.find_task("landmark-grid"), goals)
    assert (rewards, ended) == ([0] * (moves - 1) + [paid], True)


def places(state):
    cell = lambda number: divmod(int(number), 11)  # noqa: E731
    goals = {index: cell(at) for index, at in enumerate(state.goals) if at >= 0}
    return cell(state.agent), [cell(at) for at in state.obstacles], goals


def is_wall(row, column, rooms):
    inner = rooms and 5 in (row, column) and (row, column) not in [(3, 5), (7, 5), (5, 3), (5, 7)]
    return inner or not (0 < row < 10 and 0 < column < 10)


@pytest.mark.parametrize(("name", "view"), [("gridworld", 5), ("four-rooms", 3)])
def test_the_grid_follows_its_rules_step_by_step(name, view):
    env = subgoal.find_task(name, {"goals": 3, "view": view, "max_steps": 400}).make_env()
    rng, rooms, paid = np.random.default_rng(0), name == "four-rooms", set()
    for seed in range(8):
        env.reset(seed=seed)
        agent, obstacles, goals = places(env.unwrapped.state)
        assert len({agent, *obstacles, *goals.values()}) == 6
        taken, over = [], False
        while not over:
            action = rng.integers(4)
            target = (agent[0] + STEPS[action][0], agent[1] + STEPS[action][1])
            agent = agent if is_wall(*target, rooms) else target
            reward = -1 if agent in obstacles else 0
            if touched := [index for index in goals if goals[index] == agent]:
                del goals[touched[0]]
                taken += touched
                reward = 1 if taken == list(range(len(taken))) else 0.01
            seen, given, ended, truncated, info = env.step(action)
            now, moved, left = places(env.unwrapped.state)
            assert (now, left, ended, round(given, 6)) == (agent, goals, not goals, reward)
            assert [a for a, b in zip(obstacles, moved, strict=True) if a != b] == [agent] * (
                reward < 0
            )
            assert len({agent, *moved, *goals.values()}) == 3 + len(goals)
            assert not any(is_wall(*at, rooms) for at in moved)
            assert info["success"] == (taken == [0, 1, 2])
            assert info["rewards"]["classical"] == int(reward)
            assert info["rewards"]["extrinsic"] == pytest.approx(max(reward, 0))
            for row, column in np.ndindex(view, view):
                at = (agent[0] + row - view // 2, agent[1] + column - view // 2)
                expected = [
                    is_wall(*at, rooms),
                    at in moved,
                    *(goals.get(n) == at for n in range(3)),
                ]
                assert seen[row, column].tolist() == expected
            obstacles, over = moved, ended or truncated
            paid.add(reward)
    assert paid == {-1, 0, 0.01, 1}


def test_every_floor_cell_is_equally_likely_for_everything():
    env = subgoal.find_task("four-rooms").env
    states = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), 34_000))
    for cells in (states.agent, states.obstacles[:, 1], states.goals[:, 1]):
        counts = np.unique(cells, return_counts=True)[1]
        assert len(counts) == 68
        assert 400 < counts.min() < counts.max() < 600


def test_pixels_are_the_window_in_colour():
    symbols, pixels = (
        subgoal.find_task("gridworld", {"observation": kind}).make_env()
        for kind in ("symbolic", "pixels")
    )
    colours = np.array([(128, 128, 128), (255, 0, 0), (0, 0, 255), (0, 255, 0)])
    for seed in range(20):
        window = symbols.reset(seed=seed)[0]
        expected = np.where(window.any(axis=2, keepdims=True), window @ colours, 255)
        expected[2, 2] = 0
        assert np.array_equal(pixels.reset(seed=seed)[0][4::9, 4::9], expected)


def test_the_cue_gives_the_paying_order_in_the_first_observation_only():
    env = subgoal.find_task("gridworld", {"cued": True, "goals": 3}).make_env()
    orders = set()
    for seed in range(40):
        order = env.reset(seed=seed)[0][0, :3, 5:].argmax(axis=1)
        state = env.unwrapped.state
        assert not env.step(0)[0][..., 5:].any()
        for goal in order:
            beside = state._replace(agent=state.goals[goal] - 1)
            env.unwrapped.state = beside
            assert env.step(3)[1] == 1
            state = env.unwrapped.state
        orders.add(tuple(order))
    assert len(orders) == 6


def test_mask_collected_withdraws_a_collected_goal():
    task = subgoal.find_task("gridworld", {"mask_collected": True})
    env = task.make_env()
    env.reset(seed=0)
    state = env.unwrapped.state
    env.unwrapped.state = state._replace(agent=state.goals[0] - 1)
    seen, *_, info = env.step(3)
    assert [bool(goal.available(seen, info)) for goal in task.goals] == [False, True]
