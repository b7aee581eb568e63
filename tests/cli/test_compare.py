import pytest
from command_line import command


@pytest.mark.slow
def test_compare_finds_that_the_corridor_needs_memory():
    found = command("compare", "corridor", "--json").json()
    verdicts = {each["claim"]: each["verdict"] for each in found["claims"]}
    assert verdicts["Memory helps the hierarchy: rh-ppo ends above h-ppo"] == "holds"
    parameters = {cell["agent"]: cell["parameters"] for cell in found["cells"]}
    assert parameters["r-ppo"] > parameters["ppo"] > 0
