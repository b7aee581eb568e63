"""Runs each page's examples in order, in one folder. In shown output, `...` skips lines."""

import re
import shlex
from pathlib import Path

import jax
import pytest
from command_line import command
from probes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def optimised_if_it_trains_long(page):
    """The default agent runs several times slower without the optimisations that tests skip."""
    skipped = jax.config.read("jax_disable_most_optimizations")
    long = page.name in ("README.md", "tutorial.md")
    jax.config.update("jax_disable_most_optimizations", skipped and not long)
    yield
    jax.config.update("jax_disable_most_optimizations", skipped)


def check_session(session):
    for exchange in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        typed, *shown = exchange.splitlines()
        result = command(*shlex.split(typed)[1:])
        assert result.status == 0, result.err
        printed = "".join(f"{line.rstrip()}\n" for line in result.out.splitlines())
        lines = (r"(.*\n)*?" if line == "..." else re.escape(f"{line}\n") for line in shown)
        assert re.match("".join(lines), printed), f"$ {typed}\n{printed}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
@pytest.mark.usefixtures("optimised_if_it_trains_long")
def test_the_examples_run_and_print_what_the_page_shows(page):
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        exec(block, names) if language == "python" else check_session(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
