"""An exported agent beside `Policy`. Weights are random, so that every input bears on a choice."""

import ast
import json
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import own_parts
import pytest
from command_line import command
from gymnasium import spaces
from probes import ROOT, randomised, slow, train

import subgoal
from subgoal.agents.situation import Player
from subgoal.agents.spec import AgentSpec
from subgoal.analysis.machines.programming import as_program
from subgoal.exporting.bundling import bundle
from subgoal.exporting.model import to_onnx
from subgoal.runs.plan import make_plan
from subgoal.settings.presets import AGENTS
from subgoal.training.state import new_train_states, params_of

pytest.importorskip("onnxruntime")

VECTOR = spaces.Dict(cell=spaces.Discrete(5), height=spaces.Box(-9, 9, (2,), np.float64))
IMAGE = spaces.Box(0, 255, (30, 26, 3), np.uint8)
GRID = spaces.Box(0, 5, (5, 5, 2), np.uint8)
THREE = spaces.Discrete(3, start=-1)
CONTINUOUS = spaces.Box(np.float32([-1, 0]), np.float32([3, 0.5]))
NESTED = spaces.Dict(turn=CONTINUOUS, grip=spaces.Tuple([THREE, spaces.MultiDiscrete([2, 4])]))
RUNNER = bundle("subgoal.exporting.runner", "Policy")


def noise(seen=VECTOR, done=THREE, masks=False, nested=False, **changes):
    class Noise(gym.Env):
        observation_space, action_space = seen, done

        def reset(self, *, seed=None, options=None):
            return seen.sample(), {"a": False, "b": False, "c": False, "allowed": [1, 1, 1]}

        def step(self, action):
            observation, info = self.reset()
            return observation, 0.0, False, False, info

    goals = [subgoal.Goal("a", "a", once=True), subgoal.Goal("b", "b", timeout=3)]
    goals.append(subgoal.Goal("c", "c", over=["a", "b"] if nested else []))
    return subgoal.Task(Noise, goals, action_mask="allowed" if masks else None, **changes)


def both(task, agent="rh-q", grammar=None):
    plan = make_plan(task, agent)
    built = AgentSpec(plan.settings, plan.manifest.spec)
    networks = randomised(params_of(new_train_states(built, 0)))
    program = grammar and as_program(grammar, built)
    onnx.checker.check_model(model := to_onnx(Player(built, networks, program)), full_check=True)
    onnx.save(model, "policy.onnx")
    Path("policy.py").write_text(RUNNER, encoding="utf-8")
    exported = runpy.run_path("policy.py")["Policy"]()
    return subgoal.Policy(built, networks, None, program=program), exported


def assert_same_play(task, policy, exported, steps=1000):
    rng, space, spec = (
        np.random.default_rng(0),
        task.make_env().observation_space,
        policy.agent.task,
    )
    space.seed(0)
    # Observations recur, so that counts of them matter.
    observations, actions = [space.sample() for _ in range(30)], set()

    def some_goals(share):
        return [goal.name for goal in spec.goals if rng.random() < share]

    for step in range(steps):
        if step % 170 == 0:
            policy.reset(), exported.reset()
        told = {
            "reached": some_goals(0.2),
            "failed": some_goals(0.05),
            "available": some_goals(0.8),
        }
        if spec.choice_limit:
            # A goal that holds is then chosen without moving, so one has to be left.
            told = {"reached": {*told["reached"]} - {"c"}, "failed": some_goals(0.2)}
        if spec.action_mask:
            told["action_mask"] = rng.permutation([1, 0, rng.integers(2)])
        observation = observations[rng.integers(30)]
        ours, theirs = exported.act(observation, **told), policy.act(observation, **told)
        assert (exported.stack, exported.goal) == (policy.stack, policy.goal), step
        assert jax.tree.structure(ours) == jax.tree.structure(theirs)
        for one, other in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
            assert np.asarray(one).dtype == np.asarray(other).dtype
            assert np.allclose(one, other, rtol=0, atol=1e-4), step
        assert not spec.action_mask or told["action_mask"][ours + 1]
        actions.add(str(ours))
    assert len(actions) > 1


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("masked"))
        return (task := noise(masks=True, nested=True)), *both(task)


def test_three_levels_with_masks_play_the_same(masked):
    assert_same_play(*masked)


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_plays_the_same(agent):
    assert_same_play(task := noise(masks=True), *both(task, agent))


@pytest.mark.parametrize(
    ("seen", "done", "agent"),
    [
        (IMAGE, CONTINUOUS, "r-ppo"),
        slow(IMAGE, CONTINUOUS, "rh-q"),
        slow(spaces.Box(0, 255, (84, 84), np.uint8), THREE, "h-dqn-stacked"),
        slow(GRID, spaces.MultiBinary(3), "rh-q"),
        slow(spaces.Tuple([THREE, spaces.MultiBinary(2)]), NESTED, "rh-q"),
        slow(spaces.MultiDiscrete([3, 9]), NESTED, "rh-ppo"),
        slow(VECTOR, CONTINUOUS, own_parts.flat),
        slow(VECTOR, THREE, own_parts.agent),
    ],
)
def test_other_spaces_and_components_play_the_same(seen, done, agent):
    assert_same_play(task := noise(seen, done), *both(task, agent))


@pytest.mark.slow
def test_a_limit_on_choices_plays_the_same():
    task = noise(choice_limit=12)
    policy, exported = both(task, "rh-reinforce")
    assert_same_play(task, policy, exported)
    assert policy.out_of_choices


@pytest.mark.slow
def test_a_grammar_plays_the_same():
    states = ["start", *(f"{goal}:{end}" for goal in "abc" for end in ("reached", "missed"))]
    rules = [
        f"{s} <META> -> {s} {goal} <ACT> {s}" for s, goal in zip(states, "abccbaa", strict=True)
    ]
    rules += ["S -> start <META>", "b:missed <META> c:missed -> b:missed a <ACT> b:missed c:missed"]
    assert_same_play(task := noise(), *both(task, grammar=subgoal.parse_grammar("\n".join(rules))))


GOOD = {"cell": 1, "height": [0.5, 0]}


@pytest.mark.parametrize(
    ("observation", "changes", "message"),
    [
        (GOOD | {"height": [np.nan, 0]}, {}, "holds NaN"),
        (GOOD | {"height": [0]}, {}, r"has shape \(1,\)"),
        (GOOD | {"cell": 5}, {}, "holds 5"),
        (GOOD | {"cell": "left"}, {}, "its space says numbers"),
        ({"cell": 0}, {}, "is missing"),
        (GOOD, {"reached": None}, "which goals are reached"),
        (GOOD, {"reached": ["aa"]}, "Did you mean 'a'"),
        (GOOD, {"available": ["(task)"]}, "Unknown goal"),
        (GOOD, {"action_mask": None}, "which actions are allowed"),
        (GOOD, {"action_mask": [0, 0, 0]}, "allows no action"),
        (GOOD, {"action_mask": [1, np.nan, 0]}, "holds NaN"),
        (GOOD, {"action_mask": [1, 1]}, r"mask has shape \(2,\)"),
    ],
)
def test_bad_input_gets_the_same_error_and_changes_nothing(masked, observation, changes, message):
    told, errors, actions = {"reached": [], "action_mask": [1, 1, 1]}, set(), []
    for player in masked[1:]:
        player.reset()
        player.act(GOOD, **told)
        with pytest.raises(ValueError, match=message) as caught:
            player.act(observation, **told | changes)
        errors.add((caught.type.__name__, str(caught.value)))
        actions.append([player.act(GOOD, **told) for _ in range(20)])
    assert len(errors) == 1
    assert actions[0] == actions[1]


class Spectral(subgoal.Memory):
    size: int

    def __init__(self, inputs, size, *, key):
        self.size = size

    def initial(self):
        return jnp.zeros(self.size)

    def __call__(self, state, x):
        return (state + jnp.fft.fft(x).real,) * 2


def test_a_component_with_no_translation_is_named():
    agent = subgoal.Agent("r-ppo", {"controller.memory": Spectral})
    with pytest.raises(subgoal.UsageError, match=r"Spectral.*test_export.py, line \d+.*`fft`"):
        both(noise(), agent)


WITHOUT_JAX = """
import json, sys
sys.modules.update(dict.fromkeys(["jax", "subgoal", "gymnasium", "msgspec", "onnx"]))
import numpy as np
from policy import Policy

policy, played = Policy(), []
for cell in json.loads(sys.argv[1]):
    played.append([policy.act(np.eye(7)[cell], reached=[f"g{cell}"]), policy.goal])
print(json.dumps(played))
"""


def test_the_command_writes_what_runs_without_jax_and_hands_scripts_back():
    run = train("corridor", episodes=1)
    grammar = ROOT / "examples/twice.grammar"
    assert command("export", run.path, "--out", "agent", "--grammar", grammar).status == 0

    def play(cells):
        call = [sys.executable, "-c", WITHOUT_JAX, json.dumps(cells)]
        return subprocess.run(call, cwd="agent", capture_output=True, text=True, check=False)

    goals = ["g6", "g6", "g6", "g5", "g6", "g0", "g0"]
    assert json.loads(play([3, 4, 5, 6, 5, 6, 5]).stdout) == [[None, goal] for goal in goals]
    assert "twice.grammar has no rule for the state 's2'" in play([2]).stderr

    Path("agent/policy.py").write_text("# Mine now.")
    assert "did not write it" in command("export", run.path, "--out", "agent").err
    assert Path("agent/policy.py").read_text() == "# Mine now."


def test_the_runner_suits_the_older_python_of_a_robot():
    assert ast.parse(RUNNER, feature_version=(3, 10)).body
