from pathlib import Path
from xml.etree import ElementTree

import pytest
from analysis import brute_force
from command_line import command

import subgoal

EXAMPLES = Path(__file__).parents[2] / "examples"
BRIEFLY = {"run.evaluation_episodes": 1, "run.evaluations": 0}


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    return subgoal.train("corridor", settings=BRIEFLY, out=tmp_path_factory.mktemp("run")).path


def earned_by(machine, plain):
    """Plays the machine from its JSON alone."""
    table = {(rule["node"], rule["state"]): rule for rule in machine["rules"]}

    def decide(node, state):
        rule = table[node, f"s{state[0]}"]
        return [(int(rule["goal"][1:]), rule["next"])]

    return brute_force.value(plain, decide)


def test_the_machine_of_a_trained_corridor_agent_alone_earns_the_optimum(corridor):
    result = command("explain", corridor, "--episodes", 5, "--json").json()
    assert result["needs_memory"] and result["k"] >= 1
    assert result["agreement"] == 1 and result["minimal"]
    assert earned_by(result["machine"], brute_force.corridor()) == 1 == result["exact_return"]


def test_the_findings_are_printed_and_the_machine_is_saved(corridor, tmp_path):
    out = command("explain", corridor, "--episodes", 5, "--out", tmp_path / "new").out
    for finding in ("The least k is", "It needs memory: s", "The minimal machine", "exactly 1;"):
        assert finding in out
    assert ElementTree.parse(tmp_path / "new/machine.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "new/machine.dot").read_text(encoding="utf-8").startswith("digraph")
    [string] = subgoal.derive(subgoal.read_grammar(tmp_path / "new/machine.grammar")).strings
    assert string.startswith(out.splitlines()[1].split("%")[1].strip())


@pytest.mark.parametrize(
    ("option", "cause"), [("--seed", "has no seed"), ("--episodes", "episodes")]
)
def test_a_mistake_exits_with_its_cause(corridor, option, cause):
    result = command("explain", corridor, option, 999_999)
    assert result.status == 2 and cause in result.err


@pytest.mark.slow
def test_a_flat_agent_has_nothing_to_explain(tmp_path):
    subgoal.train("corridor", agent="ppo", steps=1, settings=BRIEFLY, out=tmp_path)
    result = command("explain", tmp_path)
    assert result.status == 2 and "flat agent" in result.err


@pytest.mark.slow
def test_where_observations_are_many_a_state_is_the_last_goal_and_how_it_ended(tmp_path):
    run = subgoal.train("gridworld", steps=1, settings=BRIEFLY, out=tmp_path)
    explanation = subgoal.explain(run, episodes=20)
    states = {rule.state for rule in explanation.machine.rules}
    assert explanation.symbols == "last goal" and not explanation.minimal
    for rule in explanation.machine.observed_rules:
        assert {"start", f"{rule.goal}:reached", f"{rule.goal}:missed"} <= states


@pytest.mark.slow
@pytest.mark.parametrize("task", ["stochastic-corridor", "landmark-grid", f"{EXAMPLES}/courier.py"])
def test_other_finite_tasks_give_machines_that_earn_the_optimum(task, tmp_path):
    explanation = subgoal.explain(subgoal.train(task, out=tmp_path))
    assert explanation.minimal and explanation.agreement == 1
    assert explanation.exact_return == pytest.approx(subgoal.solve(task).optimal)


@pytest.mark.slow
def test_the_doorkey_machine_plays_as_well_as_the_network(tmp_path):
    explanation = subgoal.explain(subgoal.train(f"{EXAMPLES}/doorkey.py:small", out=tmp_path))
    assert explanation.agreement > 0.9 and explanation.machine_alone.success > 0.9
