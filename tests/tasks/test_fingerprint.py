import pytest

from subgoal.tasks.fingerprint import fingerprint, first_edit

SOURCE = """
import dataclasses, functools
import numpy as np
from probes import Line
from subgoal import Goal, Task

PRIZE = 1.0
WALLS = np.array([0, 3])

@dataclasses.dataclass
class Rules:
    cost: float = 0.1

def paid(cell, scale=2):
    return PRIZE * scale * (cell == 4)

class Mine(Line):
    LENGTH = 5

    def __init__(self, rules):
        self.rules = rules

    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, paid(seen) - self.rules.cost * (seen in WALLS), *rest

def at(cell):
    return lambda seen, info: seen == cell

task = Task(functools.partial(Mine, Rules()), [Goal("middle", at(2))], facts=lambda env: {"a": 1})
unrelated = 1
"""


def edit_found(old, new, filename="<cell 1>"):
    def of(source, filename):
        names = {"__name__": "__main__"}
        exec(compile(source, filename, "exec"), names)
        return fingerprint(names["task"])

    assert old in SOURCE
    return first_edit(of(SOURCE, "<cell 1>"), of(SOURCE.replace(old, new), filename))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("PRIZE = 1.0", "PRIZE = 2.0", "PRIZE"),
        ("[0, 3]", "[0, 2]", "WALLS"),
        ("cell == 4", "cell >= 3", "paid"),
        ("scale=2", "scale=3", "paid"),
        ("paid(seen) -", "paid(seen) +", "Mine.step"),
        ("LENGTH = 5", "LENGTH = 6", "Mine.LENGTH"),
        ("Rules())", "Rules(0.2))", "`env`"),
        ("at(2)", "at(3)", "goal 'middle'"),
        ("seen == cell", "seen >= cell", "goal 'middle'"),
        ('{"a": 1}', '{"a": 2}', "`facts`"),
    ],
)
def test_an_edit_is_found_and_named(old, new, named):
    assert named in edit_found(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("PRIZE = 1.0", "# What it pays.\n\n\nPRIZE = 1.0"),
        ("scale=2):", 'scale=2):\n    "What a cell pays."'),
        ("class Mine(Line):", 'class Mine(Line):\n    "My line."'),
        ("PRIZE * scale * (cell == 4)", "(\n PRIZE\n * scale\n * (cell == 4))"),
        ("unrelated = 1", "unrelated = 2"),
        ("LENGTH = 5", "LENGTH: int = 5"),
    ],
)
def test_comments_layout_and_a_move_are_no_edit(old, new):
    assert edit_found(old, new, "elsewhere/mine.py") is None


@pytest.mark.parametrize(
    "opened",
    [
        '"maps/easy.txt"',
        'Path(__file__).parent / "maps" / "easy.txt"',
        'os.path.join(HERE, "maps", "easy.txt")',
        'f"{HERE}/maps/easy.txt"',
        "MAP",
    ],
)
def test_a_data_file_counts_by_what_it_holds(opened, tmp_path):
    def of(folder, walls, chosen="easy"):
        (maps := tmp_path / folder / "maps").mkdir(parents=True)
        (maps / f"{chosen}.txt").write_text(walls)
        (file := maps.parent / "mine.py").write_text(f"# {folder}")
        source = f"""
import os
from pathlib import Path
from subgoal import Task
SELF, HERE = Path(__file__), os.path.dirname(__file__)
MAP = Path(HERE, "maps", "{chosen}.txt")
task = Task(lambda: (open({opened.replace("easy", chosen)}), SELF, "a.{"long" * 99}.txt"))
"""
        names = {"__name__": "__main__", "__file__": str(file)}
        exec(compile(source, str(file), "exec"), names)
        return fingerprint(names["task"])

    first = of("first", "#..#")
    assert first_edit(first, of("moved", "#..#")) is None
    assert first_edit(first, of("edited", "##.#")) in ("the file easy.txt", "MAP")
    assert first_edit(first, of("another", "##.#", "hard"))
