import subprocess
import sys

import pytest
from command_line import command


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["expresiveness"], "Did you mean 'expressiveness'"),
        (["comparison", "--scale", "ful"], "Did you mean 'full'"),
        (["comparison", "--seeds", "0"], "seeds cannot be 0"),
    ],
)
def test_a_mistake_names_its_mend(words, message):
    result = command("reproduce", *words)
    assert result.status == 2
    assert message in result.err


def test_an_experiment_is_listed_with_its_claims_without_jax():
    command = [sys.executable, "-X", "importtime", "-m", "subgoal", "list", "trace-length"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "about as good as 12" in result.stdout
    assert " jax" not in result.stderr
