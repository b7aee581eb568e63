import random
import subprocess
import sys
from pathlib import Path

from command_line import command

EXAMPLES = Path(__file__).parents[2] / "examples"


def file_of(tmp_path, lines):
    path = tmp_path / "input.txt"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def test_a_grammar_is_classified_and_derived_step_by_step():
    lines = command("grammar", EXAMPLES / "once.grammar").out.splitlines()
    assert lines[0] == "The grammar is constrained (0-recurrent), partial."
    assert lines[3].endswith("s3 g6 <ACT> s3")
    assert lines[-1] == "From s3 it derives s3 g6 s6 g0 s0 s6 s3 in 5 steps."


def test_a_grammar_that_reads_more_than_it_needs_is_told_its_least_k():
    result = command("grammar", EXAMPLES / "twice.grammar", "--json").json()
    assert (result["k"], result["least_k"], result["clash"]["state"]) == (3, 1, "s6")


def test_what_is_printed_for_trajectories_is_a_grammar_file_that_derives_them(tmp_path):
    saved = tmp_path / "saved.grammar"
    printed = command("grammar", EXAMPLES / "twice.trajectories", "--out", saved).out
    assert "No agent without memory" in printed and "The least k is 1." in printed
    for path in (saved, file_of(tmp_path, [printed])):
        strings = command("grammar", path, "--json").json()["strings"]
        assert strings == ["s3 g6 s6 g5 s5 g6 s6 g0 s0 s6 s5 s6 s3"]


def test_trajectories_that_no_deterministic_agent_produces_cite_both_lines(tmp_path):
    path = file_of(tmp_path, ["a x τ", "", "a y τ"])
    assert "(lines 1 and 3)" in command("grammar", path).out
    assert command("grammar", path, "--json").json()["k"] is None
    assert command("grammar", path, "--out", tmp_path / "none").status == 2


def test_a_second_outcome_is_named_and_makes_the_grammar_nondeterministic(tmp_path):
    rules = [
        "S -> a <META>",
        "a <META> -> a x <ACT> a",
        "a x <ACT> -> a x τ",
        "a x <ACT> -> a x <ACT>",
    ]
    out = command("grammar", file_of(tmp_path, rules)).out
    assert "nondeterministic" in out and "Line 4: a x already has an outcome, on line 3" in out
    assert "derives a x τ a in 3 steps" in out and "stuck at `a x <ACT>`" in out


def test_a_wrong_or_missing_file_is_a_users_mistake(tmp_path):
    wrong = command("grammar", file_of(tmp_path, ["S -> a <META>", "S -> b"]))
    assert (wrong.status, wrong.out) == (2, "") and "line 2: a start rule" in wrong.err
    assert command("grammar", tmp_path / "absent").status == 2


def test_ten_thousand_rules_derive_their_string_without_printing_every_form(tmp_path):
    rules = ["S -> s0 <META>", "s5000 <META> -> s5000 g <ACT> s5000", "s5000 g <ACT> -> s5000 g τ"]
    for n in range(5000):
        rules += [f"s{n} <META> -> s{n} g <ACT> s{n}", f"s{n} g <ACT> -> s{n} g s{n + 1} <META>"]
    out = command("grammar", file_of(tmp_path, rules)).out
    assert out.endswith("s2 s1 s0 in 10,003 steps.\n") and len(out) < 500_000


def test_ten_thousand_trajectories_show_the_window_of_the_agent_that_made_them(tmp_path):
    def walk(cells):
        pairs = (f"s{cell} g{cells[at - 3] if at > 2 else 0}" for at, cell in enumerate(cells))
        return " ".join([*pairs, "τ"])

    rng = random.Random(0)
    path = file_of(tmp_path, (walk(rng.choices(range(4), k=8)) for _ in range(10_000)))
    assert command("grammar", path, "--json").json()["k"] == 3


def test_the_command_does_not_import_jax():
    script = "import sys; sys.modules['jax'] = None; from subgoal.cli.main import main; main()"
    arguments = [sys.executable, "-c", script, "grammar", EXAMPLES / "once.grammar"]
    assert b"in 5 steps" in subprocess.run(arguments, capture_output=True, check=True).stdout
