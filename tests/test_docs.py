import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, python

import polyrelu
from polyrelu import search

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_commands_print_what_it_shows(tmp_path):
    # This environment stands in for the one that the line makes. CI runs the test line whole.
    example, _, *others = snippets("README.md", "bash")
    printed = shell(example.partition("pip install -q -e . && ")[2].replace(".venv/bin/", ""), tmp_path)
    (*lines, value), (*shown, shown_value) = (
        printed.splitlines(),
        snippets("README.md", "text")[0].splitlines(),
    )
    assert (lines, float(value)) == (shown, pytest.approx(float(shown_value), abs=1e-6))
    for script in others:
        shell(script, tmp_path)


@pytest.mark.slow
def test_the_guides_commands_run(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = shell("".join(snippets("docs/guide.md", "bash")), tmp_path)
    bound = float(re.search(r"error in HI\| <= (\S+)", printed)[1])
    assert abs(float(re.search(r"^HI\n(\S+)", printed, re.MULTILINE)[1]) - 113.0903) <= bound


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_python_snippets_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for code in snippets(page, "python"):
        exec(code, {})
    assert capsys.readouterr().out


def test_the_documented_gadget_can_be_plugged_in():
    """In a process of its own, since menus are cached."""
    use = """
import polyrelu.gadgets
polyrelu.gadgets.SQUARES = (designs,)
plan = polyrelu.compile("x*y", eps=0.01, effort=0).stages["budget"].graph
print([gadget.depth for gadget in plan.gadgets.values()])
"""
    done = python("-c", snippets("docs/architecture.md", "python")[0] + use)
    assert done.stdout == "[1, 1]\n", done.stderr


def test_the_documented_proposer_can_be_plugged_in(monkeypatch):
    namespace = {}
    exec(snippets("docs/architecture.md", "python")[1], namespace)
    monkeypatch.setattr(search, "PROPOSERS", ((namespace["propose"],),))
    assert polyrelu.compile("x^2 - 1/2", effort=0).stages["square"].note == "a guess"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
