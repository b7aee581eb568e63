"""A user's own encoder, memory, reward and learner, everywhere that an agent can go."""

import runpy
from pathlib import Path

import jax
import numpy as np
import optax
import own_parts
import pytest
from command_line import command
from own_parts import Counting, Spinning, Stock, Vanilla
from probes import QUIET, Treadmill, build, slow, train
from studies import coins

import subgoal
from subgoal import Agent, Task, UsageError

FILE, COIN = own_parts.__file__, Task(coins.Coin)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(
        COIN,
        own_parts.flat,
        {"run.evaluations": 4},
        steps=800,
        seeds=2,
        out=tmp_path_factory.mktemp("own"),
    )


def test_all_four_together_learn_and_log_their_own_metrics(run):
    assert [result.mean_return for result in run.summary.seeds] == [1, 1]
    table = {name: column[: len(column) // 2] for name, column in run.learning_metrics().items()}
    assert table["paid"][-1] > 0.9
    assert run.train_states()[0].reward_state is None
    # Each row has the mean over its updates, and the reward's state went on from one to the next.
    assert table["shaping_calls"][-1] == table["updates"].sum() - (table["updates"][-1] - 1) / 2
    steps = table["shaping_calls"][-1] - 1
    assert table["learning_rate"][-1] == pytest.approx(
        max(0.01, 0.05 - 0.04 * steps / 100), abs=1e-3
    )


def test_a_reward_of_ones_own_is_what_is_learned_from():
    run = train(COIN, own_parts.flat, {"controller.shaping_sign": -1}, steps=800)
    assert run.summary.seeds[0].mean_return == 0


def test_the_folder_names_the_components_and_opens_without_them_but_plays_only_with_them(run):
    bare = subgoal.load(run.path, COIN)
    stored = [bare.stored_settings[f"controller.{key}"] for key in ("memory", "width", "traces")]
    assert stored == ["<Spinning>", 6, 16]
    assert bare.metrics()["return"].tolist() == run.metrics()["return"].tolist()
    assert "learning-level-1" in subgoal.report(bare).read_text()
    with pytest.raises(UsageError, match=r"controller.learner is <Vanilla>.*--agent file.py:name"):
        bare.policy()
    with pytest.raises(UsageError, match="This agent has <Other>"):
        other = Agent(own_parts.flat, {"controller.memory": type("Other", (Spinning,), {})})
        subgoal.load(run.path, COIN, other).policy()
    again = subgoal.load(run.path, COIN, own_parts.flat)
    assert (again.evaluate(20)[0].mean_return, again.rollout().total_reward) == (1, 1)


def test_a_policy_carries_any_state_as_the_memory_itself_would(run):
    policy, (encoder, memory, _) = run.policy(), run.train_states()[0].params.tree
    inputs, state, context = run.agent.levels[0].spec.inputs, memory.initial(), np.zeros(2)
    for side in (0, 1, 1):
        state, _ = memory(state, encoder(inputs.read((np.int32([side]),), context)))
        context = np.eye(2)[policy.act(side)]
    held = policy.snapshot()[0]
    expected = np.concatenate([[3], state["wave"].real, state["wave"].imag])
    np.testing.assert_allclose(held[:9], expected, atol=1e-5)


def test_the_commands_take_an_agent_from_a_file():
    given, quiet = ("--agent", FILE), [f"--set={key}={value}" for key, value in QUIET.items()]
    start = ("train", "corridor", *given, *quiet, "--out", "run", "--json", "--episodes")
    assert command(*start, 20).json()["agent"] == "own_parts"
    assert command(*start, 40, "--config", "run/settings.toml").json()["seeds"][0]["episodes"] >= 40
    assert "--agent file.py:name" in command("eval", "run").err
    assert command("watch", "run", *given).status == 0
    assert "meta.memory_turn" in command("list", FILE).out
    assert (
        "meta.learner is <Vanilla>"
        in command("train", "corridor", "--config", "run/settings.toml").err
    )


def test_a_resumed_run_ends_as_an_unbroken_one_and_an_edit_is_noticed():
    file = Path("mine.py")
    file.write_text(Path(FILE).read_text())
    agent, task = runpy.run_path("mine.py")["flat"], Task(Treadmill())
    whole = train(task, agent, steps=200)
    train(task, agent, steps=100, out="run")
    resumed = train(task, agent, steps=200, out="run")
    assert jax.tree.all(
        jax.tree.map(np.array_equal, *(jax.tree.leaves(r.train_states()) for r in (whole, resumed)))
    )
    for before, after in [("LEAK = 0.5", "LEAK = 0.6"), ("wave.real +", "wave.real -")]:
        file.write_text(Path(FILE).read_text().replace(before, after))
        with pytest.raises(
            UsageError, match=r"agent has changed .*(LEAK|Spinning.__call__) differs"
        ):
            train(task, "mine.py:flat", steps=300, out="run")
    file.write_text(Path(FILE).read_text().replace("0.05, 0.01", "0.05, 0.02"))
    with pytest.raises(UsageError, match="learning_rate was '<schedule"):
        train(task, "mine.py:flat", steps=300, out="run")


def test_a_study_sends_classes_from_a_script_to_its_workers():
    scripted = runpy.run_path(FILE)["flat"]
    design = {"tasks": [COIN], "agents": [scripted], "seeds": 1, "steps": 800, "settings": QUIET}
    study = subgoal.study(design | {"vary": {"controller.shaping_sign": [1, -1]}}, workers=1)
    assert study.failures == []
    assert [result.scores().item() for result in study.cells] == [1, 0]


def test_a_schedule_needs_no_agent_to_play_with():
    rate = {"meta.learning_rate": optax.constant_schedule(0.0)}
    run = subgoal.load(train("corridor", settings=rate, episodes=50).path)
    assert set(run.learning_metrics()["learning_rate"]) == {0}
    assert not run.train_states()[1].params.heads.policy.output.weight.any()


def test_an_instance_brings_all_its_fields_and_a_class_takes_the_base_agents():
    class Mine(subgoal.PPO):
        trace_length = 24

    learners = [
        build("corridor", settings={"meta.learner": each})[0].levels[1].learner
        for each in (Mine, Mine())
    ]
    assert [(type(each), each.trace_length) for each in learners] == [(Mine, 16), (Mine, 24)]


def test_an_annotation_may_name_what_only_a_type_checker_imports():
    class Annotated(subgoal.PPO):
        unit: NeverImported | None = None  # noqa: F821

    agent, _ = build(COIN, "ppo", {"controller.learner": Annotated, "controller.unit": 3})
    assert agent.levels[0].learner.unit == 3


def test_a_component_that_is_replaced_takes_its_settings_with_it():
    changes = {"controller.memory": "lstm", "controller.learner": "ppo"}
    (level,) = build(COIN, Agent(own_parts.flat, {"controller.memory_turn": 0.5}), changes)[
        0
    ].levels
    assert (type(level.learner), level.settings.memory.kind) == (subgoal.PPO, subgoal.LSTM)


def test_an_optimiser_of_ones_own_starts_from_its_own_state():
    class Adagrad(subgoal.ActorCritic):
        def make_optimiser(self, learning_rate):
            return optax.adagrad(learning_rate, initial_accumulator_value=7.0)

    run = train(Task(Treadmill()), "ppo", {"controller.learner": Adagrad}, steps=1)
    assert jax.tree.leaves(run.train_states()[0].opt_state)[0].min() == 7


class Unfinished(subgoal.Learner):
    pass


class Greedy(Vanilla):
    gamma: float = 0.5


class Lopsided(Counting):
    def __call__(self, state, batch, progress):
        return state, batch.reward[..., 0], {}


class Wordy(Counting):
    def __call__(self, state, batch, progress):
        return state, batch.reward, {"all": batch.reward}


class Boastful(Stock):
    def __call__(self, inputs):
        return self.mlp(inputs.flat())[:3]


class Silent(Spinning):
    def __call__(self, state, x):
        return state


class Drifting(Spinning):
    def initial(self):
        return super().initial() | {"wave": self.start}


class Shuffling(Spinning):
    order: jax.Array

    def __init__(self, inputs, size, *, key):
        super().__init__(inputs, size, key=key)
        self.order = np.arange(size)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"learner": Unfinished},
            "Unfinished, given as controller.learner, needs the method `update`",
        ),
        ({"learner": Spinning}, "a subclass of subgoal.Learner"),
        ({"learner": Greedy}, "controller.gamma, which is taken"),
        ({"learner": Vanilla, "clip": 0.1}, "read by ppo, and controller.learner is <Vanilla>"),
        (
            {"learner": Vanilla, "traces": "many"},
            "controller.traces cannot be 'many'. Give a whole",
        ),
        ({"encoder": Stock, "layers": [4]}, "controller.encoder is <Stock>"),
        ({"encoder": Boastful}, r"Boastful gives features of shape \(3,\), and its `size` is 8"),
        ({"memory": Spinning(2, 2, key=jax.random.key(0))}, "cannot be a built Spinning"),
        ({"memory": Spinning, "memory_trun": 1}, "Did you mean 'controller.memory_turn'"),
        ({"memory": Silent}, "Silent has to return the next state"),
        ({"memory": Drifting}, "Drifting has to return the next state.*complex64"),
        ({"memory": Shuffling}, "order.* is int64"),
        ({"reward": Counting()}, "controller.shaping"),
        ({"shaping": Lopsided}, r"Lopsided gave rewards of shape \(32, 16\)"),
        ({"shaping": Wordy}, "The metric 'shaping_all', of shape"),
        ({"learning_rate": lambda step: -1}, "has to stay from 0 to 1"),
        ({"learning_rate": lambda: 0.1}, "given a count of steps, raised TypeError"),
    ],
)
def test_a_mistake_in_a_component_is_named(changes, message):
    with pytest.raises(UsageError, match=message):
        train(COIN, Agent("r-ppo", {"controller": changes}), steps=1)


def test_a_study_says_where_code_belongs():
    with pytest.raises(UsageError, match=r"meta.memory is code.*subgoal.Agent"):
        subgoal.study({"tasks": ["corridor"], "settings": {"meta.memory": Spinning}})


@pytest.mark.parametrize("task", [COIN, slow("corridor")], ids=["flat", "levels"])
def test_compare_makes_its_controls_from_the_users_agent(task):
    flat, both = task is COIN, own_parts.everything("controller") | own_parts.everything("meta")
    agent = own_parts.flat if flat else Agent("rh-ppo", both | own_parts.SMALL, name="mine")
    study = subgoal.compare(task, agent=agent, seeds=1, steps=100, settings=QUIET, workers=0)
    assert (study.failures, len(study.cells)) == ([], 2 if flat else 6)
    assert {result.cell.resolved["controller.memory"] for result in study.cells} == {"<Spinning>"}
    for result in study.cells:
        assert result.cell.resolved["controller.forgets"] == result.cell.agent.endswith("no-memory")
        assert result.cell.resolved["goals.hierarchy"] == ("flat" not in result.cell.agent)
