import csv
import errno
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nevisim import InputError, save
from nevisim.analysis.reporting.result import Result
from nevisim.analysis.reporting.run import Run
from nevisim.analysis.reporting.style import literal, new_figure
from nevisim.analysis.reporting.view import View
from nevisim.app.runs.folders import check_folder
from nevisim.app.terminal import deliver

HOSTILE = ["<b>x</b>", "=1+1", "[red]x", "$x^$", "\x1b[2Jx", '"><img src="missing.png">']


@dataclass
class Example(Result):
    words: list[str]
    extra: str = "extra.csv"
    points: int = 0
    run: Run = field(default_factory=lambda: Run("replay", {"policies": HOSTILE}))
    title = "An example"
    simulated = True

    def findings(self):
        return self.words

    def notes(self):
        return self.words

    def views(self):
        return [View(self.words[0], pl.DataFrame({self.words[0]: self.words}), self.words[0])]

    def files(self):
        frame = pl.DataFrame({"=name": self.words, "change": -1.5})
        kinds = frame.with_columns(kind=pl.col("=name").cast(pl.Categorical))
        return {"summary.csv": kinds, self.extra: frame}

    def figures(self):
        def draw():
            figure, (axes,) = new_figure("Points")
            axes.scatter(*np.random.default_rng(0).random((2, self.points)))
            axes.set_xlabel(literal(" ".join(self.words[:9])[:80]))
            return figure

        return {"points": draw} if self.points else {}


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    """Holds an earlier run, and a file of the user's."""
    save(Example(["stale"], "first.csv"), tmp_path / "out")
    (tmp_path / "out" / "mine.csv").write_text("mine")
    return tmp_path / "out"


def test_a_run_replaces_the_last_and_nothing_else(folder):
    save(Example(["second"], "second.parquet"), folder)
    after = contents(folder)
    assert set(after) == {"mine.csv", "report.html", "run.json", "second.parquet", "summary.csv"}
    assert after["mine.csv"] == b"mine"
    assert not any(b"stale" in content for content in after.values())


def test_files_of_the_user_and_inputs_are_never_replaced(folder):
    before = contents(folder)
    with pytest.raises(InputError, match=r"mine\.csv is not from an earlier run"):
        save(Example(["second"], "mine.csv"), folder)
    with pytest.raises(InputError, match="which this run reads"):
        save(Example(["second"], run=Run("replay", {}, (folder / "first.csv",))), folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "record",
    [
        "not JSON",
        "[]",
        '{"format_version": 1, "files": ["mine.csv"], "versions": {}}',
        '{"format_version": 1, "files": ["../mine.csv"], "versions": {"nevisim": "1"}}',
    ],
)
def test_a_foreign_record_is_left_alone(folder, record):
    (folder / "run.json").write_text(record)
    before = contents(folder)
    with pytest.raises(InputError, match="not the record of a nevisim run"):
        save(Example(["second"]), folder)
    assert contents(folder) == before


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("operation", ["write_bytes", "replace"])
def test_a_fault_at_any_step_leaves_the_earlier_run(folder, monkeypatch, operation, fault):
    before, real = contents(folder), getattr(Path, operation)
    for step in count():
        calls = count()

        def failing(*arguments, calls=calls, step=step):
            if next(calls) == step:
                raise fault
            return real(*arguments)

        monkeypatch.setattr(Path, operation, failing)
        try:
            save(Example(["second"]), folder)
            break
        except (KeyboardInterrupt, InputError):
            assert contents(folder) == before
    assert step >= 4


KILLED = """
import os, pathlib, sys
from nevisim.folders import replacing_run
folder, steps, real = pathlib.Path(sys.argv[1]), [int(sys.argv[2])], pathlib.Path.replace
def replace(*arguments):
    steps[0] -= 1
    if steps[0] == 0:
        os.kill(os.getpid(), int(sys.argv[3]))
    return real(*arguments)
pathlib.Path.replace = replace
with replacing_run(folder) as new:
    for name in ("first.csv", "summary.csv", "report.html"):
        (new / name).write_text("second")
    (new / "run.json").write_bytes((folder / "run.json").read_bytes())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_kill_during_the_swap_mixes_nothing_and_is_undone(folder, name):
    before = contents(folder)
    for step in range(1, 9):
        arguments = [folder, str(step), str(int(getattr(signal, name)))]
        assert subprocess.run([sys.executable, "-c", KILLED, *arguments], check=False).returncode
        if name == "SIGKILL":
            left = contents(folder)
            ours = left.keys() - {".nevisim", ".nevisim.lock", "mine.csv"}
            assert len({left[file] == b"second" for file in ours}) <= 1
            assert "run.json" not in left or len(ours) == 4
            check_folder(folder)
        assert contents(folder) == before


def test_an_unusable_folder_is_refused_before_any_work(cli, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    for out, cause in [(tmp_path / "summary.csv" / "a", "not a folder"), (tmp_path, "earlier run")]:
        status, _, error = cli("replay", "never-read.csv", "--out", out)
        assert status == 2
        assert cause in error
    cli("replay", "never-read.csv", "--out", tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="root writes anywhere")
def test_a_read_only_folder_is_refused(folder):
    folder.chmod(0o555)
    with pytest.raises(InputError, match="Permission denied"):
        check_folder(folder)
    folder.chmod(0o755)


def test_csv_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    save(Example(["=1+1", " @x", "-2+3", "-0.5", "a=b"]), tmp_path)
    header, *rows = csv.reader((tmp_path / "summary.csv").read_text("utf-8").splitlines())
    assert header == ["'=name", "change", "kind"]
    assert rows == [[word, "-1.5", word] for word in ("'=1+1", "' @x", "'-2+3", "-0.5", "a=b")]


def test_the_terminal_shows_text_as_text(cli, capsys):
    deliver(Example(HOSTILE), None)
    shown = capsys.readouterr().out + cli("replay", "\x1b[2J.csv")[2]
    assert "\x1b" not in shown
    assert all(word.replace("\x1b", r"\x1b") in shown for word in HOSTILE)


def test_a_wide_table_breaks_no_number_in_the_terminal(capsys, monkeypatch):
    numbers = [f"{123_456_780 + n:,}" for n in range(20)]
    frame = pl.DataFrame({f"Count {n}": [number] for n, number in enumerate(numbers)})
    monkeypatch.setattr(Example, "views", lambda _: [View("Wide", frame)])
    deliver(Example(["x"]), None)
    shown = capsys.readouterr().out
    assert all(number in shown for number in numbers)


def test_the_record_takes_numpy_values_and_paths(tmp_path):
    save(Example(["x"], run=Run("replay", {"seed": np.int64(3), "file": Path("a")})), tmp_path)
    assert json.loads((tmp_path / "run.json").read_text("utf-8"))["arguments"] == {
        "seed": 3,
        "file": "a",
    }


def test_a_huge_result_gives_a_small_report(tmp_path):
    save(Example(["<" * 2_000] * 250, points=4_000), tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert len(html) < 5_000_000
    assert "of 250 rows" in html
    assert "data:image/png" in (tmp_path / "points.svg").read_text("utf-8")
    assert "data:image/svg+xml" in html


def test_a_notebook_gets_the_content_without_a_page_around_it():
    html = Example(HOSTILE, points=3)._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "data:image/svg+xml" in html
    assert "<body" not in html


@pytest.mark.parametrize("width", [1200, 375])
def test_in_a_browser_the_report_fetches_nothing_and_text_stays_text(page, tmp_path, width):
    save(Example([*HOSTILE, "x" * 300], points=3), tmp_path)
    address, requests, complaints = (tmp_path / "report.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # such as a blocked fetch
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert complaints == []
    assert page.locator("td").all_inner_texts()[:2] == ["<b>x</b>", "=1+1"]
    assert page.locator("b, script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "Simulated" in page.locator(".origin").inner_text()
