import dataclasses

import msgspec
import pytest
from hypothesis import given, strategies as st

import subgoal
from subgoal.agents.resolution import as_tables, for_task, resolve
from subgoal.agents.settings import build_settings
from subgoal.errors import UsageError
from subgoal.settings.parsing import flatten, parse_assignment, read_toml
from subgoal.settings.presets import AGENTS
from subgoal.tasks.inference import infer_spec

KEYS = [
    *build_settings({"meta.learner": "q", "controller.learner": "reinforce"}).values
    | build_settings({}).values
]


@pytest.fixture(scope="module")
def specs():
    names = ["corridor", "gridworld", "Pendulum-v1"]
    return {name: infer_spec(subgoal.find_task(name)).spec for name in names}


@pytest.mark.parametrize(
    ("task", "agent", "changes", "message"),
    [
        ("corridor", "rh-pop", {}, "Did you mean 'rh-ppo'"),
        ("corridor", "rh-ppo", {"meta.learning_rte": 0.1}, "Did you mean 'meta.learning_rate'"),
        ("corridor", "rh-ppo", {"mta.gamma": 0.1}, "Did you mean 'meta.gamma'"),
        ("corridor", "rh-ppo", {"gamma": 0.1}, "controller.gamma or meta.gamma"),
        ("corridor", "rh-ppo", {"controller.gae_lambda": 0.9}, "mean controller.trace_decay\\?"),
        ("corridor", "h-dqn", {"meta.tau": 0.9}, "mean meta.target_rate\\?"),
        ("corridor", "rh-ppo", {"lr": 0.1}, "controller.learning_rate or meta.learning_rate"),
        ("corridor", "rh-ppo", {"meta.gamma": 1.5}, "at least 0 and at most 1"),
        ("corridor", "rh-ppo", {"meta.entropy": float("inf")}, "meta.entropy cannot be inf"),
        ("corridor", "rh-ppo", {"meta.memory": "rnn"}, "one of gru, lstm, none"),
        ("corridor", "rh-ppo", {"meta.replay": 500}, "read by q"),
        ("corridor", "ppo", {"meta.gamma": 0.5}, "has one level"),
        ("corridor", "hdrqn-v2", {"controller.kind": "scripted"}, "learned controller"),
        ("gridworld", "rh-ppo", {"controller.kind": "scripted"}, "a goal with a `controller`"),
        ("gridworld", "rh-ppo", {"meta.reward": "extrinsc"}, "Did you mean 'extrinsic'"),
        ("gridworld", "drqn", {"controller.trace_length": 51}, "no episode is longer than 50"),
        ("gridworld", "drqn", {"controller.warm_up": 8}, "leaves nothing"),
        ("Pendulum-v1", "dqn", {}, "q needs Discrete actions"),
        ("gridworld", "default", {"goals.bonus": 0.2}, "no longer exists, so remove it. No agent"),
        ("gridworld", "rh-ppo", {"meta.highlights": 8}, "no longer exists.*near_events"),
        ("gridworld", "default", {"meta.entropy": 0.1}, "read by .*ppo"),
        ("Pendulum-v1", "ppo", {"training.driver": "compiled"}, "written in JAX"),
    ],
)
def test_a_mistake_is_named_with_its_mend(specs, task, agent, changes, message):
    with pytest.raises(UsageError, match=message):
        resolve(agent, specs[task], changes)


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("task", ["corridor", "gridworld"])
def test_stored_settings_resolve_to_themselves(specs, task, agent):
    tables = as_tables(resolve(agent, specs[task], {}))
    assert as_tables(resolve(agent, specs[task], flatten(tables))) == tables


@given(
    st.sampled_from(KEYS),
    st.one_of(st.floats(), st.integers(), st.text(max_size=5), st.lists(st.integers(), max_size=2)),
)
def test_any_value_is_used_or_refused_by_name(specs, key, value):
    field = key.partition(".")[2]
    try:
        settings = resolve("rh-ppo", specs["gridworld"], {key: value})
    except UsageError as error:
        assert field in str(error)
    else:
        used = msgspec.to_builtins(settings.values[key])
        assert used in (value, tuple(value) if isinstance(value, list) else None) or isinstance(
            value, str
        )


def test_the_controls_differ_from_the_default_only_in_what_they_lack(specs):
    default, flat = (resolve(a, specs["gridworld"], {}) for a in ("default", "r-ppo-shaped"))
    assert flat.controller == default.controller
    assert flat.training == default.training
    assert dataclasses.replace(flat.goals, hierarchy=True) == default.goals
    forgetful = resolve("h-q", specs["gridworld"], {})
    for level in (forgetful.meta, forgetful.controller):
        assert level.memory is None
        assert "choice" not in level.sees


@pytest.mark.parametrize(
    ("task", "changes", "agent"),
    [
        ("gridworld", {}, "rh-q"),
        ("corridor", {"controller.kind": "learned"}, "rh-q"),
        ("corridor", {}, "rh-ppo"),
        ("Pendulum-v1", {}, "rh-ppo"),
    ],
)
def test_the_default_is_rh_q_where_there_are_goals_to_learn(specs, task, changes, agent):
    assert for_task(AGENTS["default"], specs[task], changes).name == agent


def test_a_file_saved_by_notepad_reads_like_any_other(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(b"\xef\xbb\xbf[meta]\r\ngamma = 0.5\r\n")
    assert flatten(read_toml(path)) == {"meta.gamma": 0.5}


@pytest.mark.parametrize(
    ("line", "cause"), [("memory = “gru”", "a curly quote"), ("gamma =\xa00.5", "a no-break space")]
)
def test_what_a_word_processor_put_in_is_named(tmp_path, line, cause):
    (path := tmp_path / "config.toml").write_text(f"[meta]\n{line}\n", encoding="utf-8")
    with pytest.raises(UsageError, match=f"Line 2 of .* has {cause}"):
        read_toml(path)


@pytest.mark.parametrize(
    ("typed", "value"),
    [("a=3e-4", 3e-4), ("a = lstm", "lstm"), ("a=[1, 2]", [1, 2]), ("a=true", True)],
)
def test_a_typed_value_is_toml_or_a_bare_word(typed, value):
    assert parse_assignment(typed) == ("a", value)
