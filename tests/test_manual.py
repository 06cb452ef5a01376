"""The manual's Python runs, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from nevisim.app.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("name", sorted(name for name in PAGES if blocks(name, "python")))
def test_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(name, "python"):
        exec(compile(block, name, "exec"), namespace)
    assert "ns" in namespace


@pytest.mark.parametrize("name", sorted(PAGES))
def test_commands_parse(name):
    lines = "".join(blocks(name, "sh")).replace("\\\n", " ").splitlines()
    for line in filter(lambda line: re.match(r"nevisim \w", line), lines):
        command, words = (
            typer.main.get_command(app),
            shlex.split(line.partition(" > ")[0], True)[1:],
        )
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("nevisim", words).params


@pytest.mark.parametrize("name", ["architecture.md", "recipes.md", "CONTRIBUTING.md"])
def test_the_files_named_for_developers_exist(name):
    text = PAGES[name].read_text("utf-8")
    paths = set(re.findall(r"`((?:app|analysis|cohorts|policies|simulator|tests)/[\w/.]*)`", text))
    assert paths
    for path in paths - set(re.findall(r"^Create `(.+)`:", text, re.M)):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere(name):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", PAGES[name].read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = PAGES[name].parent / (path or name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
