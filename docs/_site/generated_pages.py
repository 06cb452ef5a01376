"""A Sphinx extension that writes the site's menu and its reference pages from the code."""

import inspect
import pkgutil
import re
import shutil
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from typing import Any

import typer
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer

import nevisim
from nevisim.analysis.interface import full_signature, keywords
from nevisim.analysis.reporting import Result
from nevisim.app.cli import app as command_line
from nevisim.cohorts.scenario import DEFAULT, described, settings_of
from nevisim.policies.policy import Learner

LIMITS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def menu(readme: str) -> Iterator[str]:
    """The side menu, which is the table under the README's heading "Manual"."""
    for topic, links in re.findall(r"^\| (.+?) \| (\[.*)", readme.split("## Manual")[1], re.M):
        pages = re.findall(r"\]\((.+?)\)", links)
        yield "\n".join(["```{toctree}", ":hidden:", f":caption: {topic}", *pages, "```"])


def api(_: str) -> Iterator[str]:
    """Every public name, then the classes of what they return or hand to a user's policy."""
    public = {name: getattr(nevisim, name) for name in nevisim.__all__}
    functions = {name: value for name, value in public.items() if not inspect.isclass(value)}
    yield "## Functions"
    yield from (_autodoc("function", f"nevisim.{name}") for name in functions)
    yield "## Classes"
    yield from (_autodoc("class", f"nevisim.{name}") for name in public if name not in functions)

    yield "## What they return"
    yield "You receive objects of these classes, and do not need to import or create them."
    methods = [
        method
        for name in public.keys() - functions.keys()
        for key, method in inspect.getmembers(public[name], inspect.isfunction)
        if not key.startswith("_")
    ]
    annotations = [inspect.signature(f).return_annotation for f in [*functions.values(), *methods]]
    names = set(re.findall(r"\w+", f"{annotations} {inspect.signature(Learner.fit)}"))
    for cls in sorted(_classes(), key=lambda cls: (cls is not Result, cls.__name__)):
        if cls not in public.values() and (cls.__name__ in names or issubclass(cls, Result)):
            yield _autodoc("class", f"{cls.__module__}.{cls.__name__}")


def _classes() -> Iterator[type]:
    for folder in ("cohorts", "policies", "simulator", "analysis"):
        package = import_module(f"nevisim.{folder}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for name, cls in inspect.getmembers(import_module(found.name), inspect.isclass):
                if cls.__module__ == found.name and not name.startswith("_"):
                    yield cls


def _autodoc(kind: str, name: str) -> str:
    options = ""
    if kind == "class":
        options = (
            "   :members:\n   :show-inheritance:\n   :exclude-members: model_config, __new__\n"
        )
    return f"```{{eval-rst}}\n.. auto{kind}:: {name}\n{options}```"


def spell_out_keywords(_: Sphinx, *event: Any) -> None:
    """Replace a docstring's entry for `**keywords` with an entry for each shared keyword."""
    _kind, _name, documented, _options, lines = event
    entry = re.search(r"^( +)\*\*keywords:.*(\n\1 +.*)*", text := "\n".join(lines), re.M)
    if not entry:
        return
    found = ModuleAnalyzer.for_module(keywords.__name__).find_attr_docs()
    meanings = {name: " ".join(meaning) for (_class, name), meaning in found.items()}
    own = inspect.signature(documented).parameters
    shared = [name for name in full_signature(documented).parameters if name not in own]
    entries = "\n".join(f"{entry[1]}{name}: {meanings[name]}" for name in shared)
    lines[:] = text.replace(entry[0], entries).split("\n")


def commands(_: str) -> Iterator[str]:
    """Every command with its options. Those that all commands share are listed once."""
    found = dict(_commands(typer.main.get_command(command_line), "nevisim"))
    rows = {name: [_option(option) for option in found[name].params] for name in found}
    first, *others = rows.values()
    shared = [row for row in first if all(row in other for other in others)]
    headings = ["Argument or option", "Meaning"]
    for name, command in found.items():
        yield f"## {name}"
        yield _escaped(inspect.cleandoc(command.help))
        yield _table(headings, [row for row in rows[name] if row not in shared])
    yield "## Options of every command"
    yield _table(headings, shared)


def _commands(group: Any, name: str) -> Iterator[tuple[str, Any]]:
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def _option(option: Any) -> list[str]:
    if option.param_type_name == "argument":
        usage = option.metavar or option.name.upper()
    else:
        value = "" if option.is_flag else option.metavar or option.name.upper()
        usage = f"{' / '.join(option.opts + option.secondary_opts)} {value}".strip()
    unset = option.default is None or option.default is False
    default = "Required." if option.required else "" if unset else f"Default: {option.default}."
    return [f"`{usage}`", _escaped(f"{option.help or ''} {default}")]


def settings(_: str) -> Iterator[str]:
    """Every setting of the built-in scenario, under its table's name in a scenario file."""
    for section, rows in groupby(described(DEFAULT), lambda row: row[0].rpartition(".")[0]):
        yield f"## {section}"
        table, _, group = section.partition(".")
        model = DEFAULT.groups[group] if table == "groups" else getattr(DEFAULT, table)
        yield inspect.cleandoc(type(model).__doc__ or "")
        headings = ["Setting", "Default", "Unit, limits and source"]
        yield _table(headings, [_setting(*row) for row in rows])


def _setting(key: str, value: Any, unit: str, source: str) -> list[str]:
    limits = [
        f"{words} {getattr(limit, name):.10g}"
        for limit in settings_of(DEFAULT)[key].metadata
        for name, words in LIMITS.items()
        if hasattr(limit, name)
    ]
    if limits:
        unit += f" ({', '.join(limits)})"
    text = f"{_escaped(unit)}<br>*Source:* {_escaped(source)}"
    if key in DEFAULT.uncertainty:
        text += f"<br>*Distribution:* {DEFAULT.uncertainty[key]}"
    if isinstance(value, dict):  # a distribution, whose mean is usually the default
        value = value.get("base", value["mean"])
    default = "none" if value in (None, "", (), []) else str(value)
    return [f"`{key}`", default, text]


def _escaped(text: str) -> str:
    return text.replace("<", r"\<")


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


PAGES = {
    "README": menu,
    "docs/reference/api": api,
    "docs/reference/commands": commands,
    "docs/reference/settings": settings,
}


def complete_page(_: Sphinx, name: str, source: list[str]) -> None:
    if name in PAGES:
        source[0] = "\n\n".join([source[0], *PAGES[name](source[0])])


def add_index(app: Sphinx, failure: Exception | None) -> None:
    """The front page is the README, but people and web servers look for index.html."""
    if not failure:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", spell_out_keywords, priority=400)  # before napoleon
    app.connect("build-finished", add_index)
    app.connect("source-read", complete_page)
