import pytest
from command_line import command


def test_the_table_has_the_four_figures_and_a_verdict():
    out = command("solve", "stochastic-corridor").out
    values = [line.split()[-1] for line in out.splitlines()[4:8]]
    assert values == ["0.4225", "0.326994", "0.030116", "2"]
    assert "The task needs memory." in out


def test_settings_change_the_task():
    result = command("solve", "corridor", "--set", "task.visits=1", "--json").json()
    assert (result["optimal"], result["memoryless"], result["memory_nodes"]) == (1, 1, 1)
    assert result["random"] == pytest.approx(0.459771, abs=5e-7)


def test_a_bound_is_labelled_in_the_table_and_null_in_json():
    arguments = ("solve", "stochastic-corridor", "--effort", 0.0001)
    assert "(bounds)" in command(*arguments).out
    result = command(*arguments, "--json").json()
    assert result["memoryless"] is None
    assert result["bounds"]["memoryless"]["lower"] < result["bounds"]["memoryless"]["upper"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["CartPole-v1"], "cannot be solved exactly"),
        (["corridor", "--set", "task.lenght=9"], "Did you mean 'task.length'"),
        (["corridor", "--horizon", 0], "1 or more"),
        (["corridor", "--effort", "nan"], "above 0"),
    ],
)
def test_a_mistake_exits_with_its_cause(arguments, cause):
    result = command("solve", *arguments)
    assert result.status == 2 and cause in result.err
