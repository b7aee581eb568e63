import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import Treadmill, build, slow, train

from subgoal import Task, TaskError
from subgoal.training import compiled
from subgoal.training.driver import Budget
from subgoal.training.state import new_state

UNIFORM = {"meta.random_episodes": 10**9, "training.envs": 50}


@pytest.mark.parametrize(
    ("task", "exact"),
    [
        ("corridor", 0.174312),
        slow("stochastic-corridor", 0.030116),
        slow("landmark-grid", 0.031248),
    ],
)
def test_random_goals_earn_their_exact_value(task, exact):
    returns = train(task, "h-reinforce", UNIFORM, episodes=6000).metrics()["return"]
    assert returns.mean() == pytest.approx(exact, abs=3.5 * returns.std() / len(returns) ** 0.5)


@pytest.mark.parametrize("driver", ["compiled", "host"])
def test_the_limit_counts_choices_and_steps_count_moves(driver):
    settings = UNIFORM | {"training.envs": 1, "training.driver": driver, "task.limit": 5}
    run = train("corridor", "h-reinforce", settings, episodes=60)
    metrics = run.metrics()
    choices = sum(metrics[f"chosen/g{cell}"] for cell in range(7))
    assert set(choices[metrics["return"] == 0]) == {5}
    assert choices.max() == 5
    assert metrics["steps"].tolist() == np.cumsum(metrics["length"]).tolist()
    assert run.summary.seeds[0].episodes == 60


@pytest.mark.slow
def test_seeds_side_by_side_each_stop_at_their_own_budget_and_match_a_seed_alone(monkeypatch):
    alone = train("corridor", "h-reinforce", UNIFORM | {"training.envs": 1}, seeds=3, steps=400)
    monkeypatch.setattr(compiled, "side_by_side", lambda seeds: [seeds])
    together = train("corridor", "h-reinforce", UNIFORM | {"training.envs": 1}, seeds=3, steps=400)
    for name, column in alone.metrics().items():
        assert np.array_equal(column, together.metrics()[name])
    assert len({result.episodes for result in together.summary.seeds}) > 1
    for one, other in zip(
        *(jax.tree.leaves(r.train_states(2)) for r in (alone, together)), strict=True
    ):
        np.testing.assert_allclose(one, other, atol=2e-3)


def test_another_seed_budget_or_rate_compiles_nothing():
    programs = set()
    for seed, rate in [(0, 0.001), (7, 0.01)]:
        agent, driver = build("corridor", "h-reinforce", {"meta.learning_rate": rate})
        state, budget = new_state(agent, seed, driver.shapes), Budget(seed + 1)
        driver.train.clear_cache()
        lowered = driver.train.lower(agent, state, budget, 1)
        programs.add(lowered.as_text())
    assert len(programs) == 1


class Poisoned(Treadmill):
    max_steps = 1000

    def step(self, state, action, key):
        outcome = super().step(state, action, key)
        return outcome._replace(reward=jnp.where(state > 300, jnp.nan, 1.0))


def test_nan_from_a_compiled_task_stops_training():
    with pytest.raises(TaskError, match=r"By step 1,2\d\d: The reward was NaN"):
        train(Task(Poisoned(lasts=999)), "ppo", {"training.envs": 4}, steps=9000)


@pytest.mark.slow
def test_long_episodes_are_evaluated_within_an_allowance():
    class Long(Treadmill):
        max_steps = 4_000

    settings = {"run.evaluation_episodes": 0, "run.interim_episodes": 0, "run.evaluations": 4}
    run = train(Task(Long(lasts=4_000)), "ppo", settings, steps=8_000)
    # Episodes come in hundreds, of 400,000 steps: three pass a million, and two pass half of it.
    assert (run.summary.seeds[0].evaluated, run.summary.seeds[0].mean_return) == (300, 4_000)
    assert len(run.evaluations()["return"]) == 2
