"""What `import subgoal` offers to a person, an IDE and a type checker."""

import doctest
import inspect
import re
import typing
from pathlib import Path

import mypy.api
import optax
import pytest
from probes import ROOT

import subgoal

PUBLIC = {name: getattr(subgoal, name) for name in subgoal.__all__}
FUNCTIONS = [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])]
CALLED_BY_USERS = [
    "Run",
    "Policy",
    "Study",
    "Task",
    "JaxEnv",
    "Learner",
    "Memory",
    "Reward",
    "Batch",
]


def methods_of(kind):
    found = {
        name: getattr(each, "fget", getattr(each, "func", each))
        for name, each in vars(kind).items()
    }
    return {
        name: each for name, each in found.items() if name[0] != "_" and inspect.isfunction(each)
    }


def own_types_in(annotation):
    if isinstance(annotation, type) and annotation.__module__.startswith("subgoal"):
        yield annotation
    for inner in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from own_types_in(inner)


def test_every_type_in_a_public_signature_or_field_is_exported():
    names, missing = PUBLIC | {"ArrayTree": optax.ArrayTree}, set()
    for public in PUBLIC.values():
        for each in [public, *(methods_of(public).values() if isinstance(public, type) else ())]:
            hints = typing.get_type_hints(each, localns=names)
            for kind in own_types_in([hints[name] for name in hints if name[0] != "_"]):
                if PUBLIC.get(kind.__name__) is not kind:
                    missing.add(f"{kind.__module__}:{kind.__name__}")
    assert missing == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_each_of_its_parameters(name):
    described = re.findall(r"^    (\w+):", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    assert described == list(inspect.signature(PUBLIC[name]).parameters)


@pytest.mark.parametrize("name", CALLED_BY_USERS)
def test_a_method_has_a_docstring_that_names_its_parameters(name):
    for method in methods_of(PUBLIC[name]).values():
        words = {"self", *re.findall(r"\w+", method.__doc__)}
        assert set(inspect.signature(method).parameters) <= words, method


@pytest.mark.slow
def test_the_examples_in_docstrings_run():
    runner, finder = doctest.DocTestRunner(), doctest.DocTestFinder()
    for name, public in PUBLIC.items():
        for example in finder.find(public, name, globs={"subgoal": subgoal}):
            runner.run(example)
    assert (runner.failures, runner.tries > 15) == (0, True)


# As in pyproject.toml, a module of Gymnasium's that takes mypy minutes is skipped.
MYPY_SETTINGS = """
[mypy]
follow_imports = silent
ignore_missing_imports = true
[mypy-gymnasium.wrappers.transform_observation]
follow_imports = skip
"""


@pytest.mark.slow
def test_a_type_checker_knows_every_name_and_catches_a_wrong_call(monkeypatch):
    lines = [f"reveal_type(subgoal.{name})" for name in PUBLIC]
    wrong = ['subgoal.train("corridor", stepz=1)', 'subgoal.PPO(epochs="4")', "subgoal.trian"]
    Path("use.py").write_text("\n".join(["import subgoal", *lines, *wrong]))
    monkeypatch.setenv("MYPYPATH", str(ROOT / "src"))
    Path("mypy.ini").write_text(MYPY_SETTINGS)
    printed, _, _ = mypy.api.run(["use.py"])
    revealed = re.findall(r'Revealed type is "(.*)"', printed)
    assert (len(revealed), "Any" in revealed, printed.count(": error:")) == (len(PUBLIC), False, 3)
