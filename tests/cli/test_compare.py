import subprocess
import sys

import pytest
from command_line import command
from probes import ROOT

pytestmark = pytest.mark.slow


def test_compare_finds_that_the_corridor_needs_memory():
    found = command("compare", "corridor", "--json").json()
    verdicts = {each["claim"]: each["verdict"] for each in found["claims"]}
    assert verdicts["Memory helps the hierarchy: rh-ppo ends above h-ppo"] == "holds"
    assert "memory helped" in found["answer"].partition("no evidence")[0].lower()


def test_compare_credits_nothing_where_nothing_can_matter():
    script = [sys.executable, ROOT / "benchmarks/false_credit.py", "out", "--seeds", "20"]
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    assert printed.count("credit in 0 of") == len(printed.splitlines()) == 12
