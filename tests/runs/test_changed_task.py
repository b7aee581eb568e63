import itertools
from pathlib import Path

import numpy as np
import pytest
from probes import Line, Treadmill, line_task, train

import subgoal
from subgoal import UsageError

SOURCE = """
from probes import Line, line_task

class Paying(Line):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward * 1, *rest

task = line_task(Paying)
"""


def train_on(source, file="mine.py", steps=300, **keywords):
    Path(file).write_text(source)
    return train(f"{file}:task", steps=steps, out="run", **keywords)


def test_an_edited_reward_is_noticed_and_the_user_may_go_on():
    before = train_on(SOURCE).metrics()["return"]
    assert train_on(f"# A note.\n{SOURCE}", "moved.py").summary.seeds
    edited = SOURCE.replace("reward * 1", "reward * 7")
    with pytest.raises(UsageError, match=r"Paying\.step differs.*run\.allow_changed_task"):
        train_on(edited)
    train_on(edited, steps=900, settings={"run.allow_changed_task": True})
    after = train_on(edited, steps=900).metrics()["return"]
    assert (before.max(), after.max()) == (1, 7)
    assert np.array_equal(after[: len(before)], before)


@pytest.mark.slow
def test_an_edited_data_file_is_noticed_and_a_file_that_the_task_writes_is_not():
    source = SOURCE.replace("reward * 1", 'reward * float(Path("prize.txt").read_text())')
    source = "from pathlib import Path\n" + source.replace(
        "        return seen",
        '        Path("last.txt").write_text(str(id(rest)))\n        return seen',
    )
    Path("prize.txt").write_text("1")
    Path("last.txt").write_text("none")
    train_on(source)
    train_on(source, steps=600)
    Path("prize.txt").write_text("7")
    with pytest.raises(UsageError, match=r"the file prize\.txt differs"):
        train_on(source, steps=600)


def test_a_study_does_not_pool_two_tasks():
    def study(source, seeds):
        Path("mine.py").write_text(source)
        design = {"tasks": ["mine.py:task"], "agents": ["rh-ppo"], "steps": 100, "seeds": seeds}
        return subgoal.study(design, "study", workers=0)

    study(SOURCE, 1)
    with pytest.raises(UsageError, match="The task has changed"):
        study(SOURCE.replace("reward * 1", "reward * 7"), 2)


@pytest.mark.slow
def test_an_edit_to_an_environment_in_jax_reaches_the_next_run_in_the_same_process():
    task = subgoal.Task(Treadmill(), name="treadmill")
    for lasts in (2, 3):
        task.env.lasts = lasts
        run = train(task, "ppo", steps=1)
        assert run.summary.seeds[0].mean_return == run.rollout().total_reward == lasts


def test_a_log_that_training_fills_is_no_edit():
    log = []
    task = line_task(facts=lambda env: log.append(env.cell) or {"cell": env.cell})
    train(task, steps=300, out="run")
    assert train(task, steps=900, out="run").summary.seeds[0].steps >= 900


def test_the_stored_reading_holds_when_random_play_meets_other_things():
    made = itertools.count()

    class Varying(Line):
        observation_space = subgoal.find_task("CartPole-v1").make_env().observation_space

        def __init__(self):
            self.unit = 1 + next(made)

        def observe(self):
            return np.float32([self.cell * self.unit, 0, 0, 0])

    run = train(subgoal.Task(Varying), "ppo", steps=100)
    assert subgoal.load(run.path, subgoal.Task(Varying)).spec.parts == run.spec.parts


def test_edited_settings_are_named_and_a_comment_in_them_is_kept():
    path = train(line_task(), steps=300, out="run").path / "settings.toml"
    path.write_text(noted := f"# My best run.\n{path.read_text()}")
    train(line_task(), steps=900, out="run")
    assert path.read_text() == noted
    path.write_text(noted.replace("memory_size = ", "memory_size = 1", 1))
    with pytest.raises(UsageError, match=r"settings\.toml has been edited.*memory_size"):
        subgoal.load("run")
