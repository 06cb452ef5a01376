import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from matplotlib.colors import to_rgb

from nevisim.analysis.reporting import page as report_page
from nevisim.analysis.reporting.layout import _lines, _width
from nevisim.analysis.reporting.result import Result, report
from nevisim.analysis.reporting.run import Run
from nevisim.analysis.reporting.run_settings import run_view
from nevisim.analysis.reporting.standings import Ranking
from nevisim.analysis.reporting.style import colours, literal, new_figure
from nevisim.analysis.reporting.terms import TERMS, Glossary
from nevisim.analysis.reporting.view import View
from nevisim.analysis.statistics.comparison import Comparison
from nevisim.app.terminal import deliver
from nevisim.cohorts.scenario import read_scenario, scenario_argument


@dataclass
class Example(Result):
    tables: list[View] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    run: Run = field(default_factory=lambda: Run("replay", {}))
    title = "An example"
    simulated = True

    def findings(self):
        return ["It gains QALYs."]

    def views(self):
        return self.tables

    def notes(self):
        return ["Two rows were left out.", "Each QALY is discounted."]

    def brief_notes(self):
        return self.notes()[:1]

    def files(self):
        return {}

    def figures(self):
        def draw(panels):
            names = list(map(literal, self.names))
            figure, axes = new_figure(f"What {names[0]} does", panels=panels)
            for panel in axes:
                for row, name in enumerate(names):
                    panel.barh(row, 1e6 * row, label=name)
                panel.set_yticks(range(len(names)), names)
                panel.set(xlabel=names[-1], ylabel=names[1], title=names[2])
            figure.legend(*axes[0].get_legend_handles_labels(), ncols=4)
            return figure

        return {"one": lambda: draw(1), "two": lambda: draw(2)}


def test_labels_of_any_length_lie_inside_their_figure(check_figures, long_names):
    check_figures(Example(names=[*long_names, "W" * 54, "検診" * 40, "$" * 60, "x " * 900]))


@pytest.mark.filterwarnings("ignore:Glyph")
@given(st.text("aW1 ,.:@検é", max_size=60), st.floats(20, 200))
def test_wrapping_loses_no_character_and_every_line_fits(text, room):
    lines = list(_lines(text, 10, room))
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(_width(line.rstrip(), 10) <= room for line in lines)


def test_variants_of_one_policy_get_colours_that_can_be_told_apart():
    names = ["change", *(f"change:excise=0.{n}" for n in range(1, 6)), "usual-care", "threshold"]
    rgb = np.array([to_rgb(colour) for colour in colours(names).values()])
    distances = np.linalg.norm(rgb[:, None] - rgb, axis=2)[np.triu_indices(len(names), 1)]
    assert distances.min() > 0.25
    assert len(set(colours([f"arm {n}" for n in range(16)]).values())) == 16


def test_a_term_is_explained_once_and_not_inside_another_word():
    glossary = Glossary(TERMS)
    assert list(glossary.new_in("Mean recall of expected-reward", "scores.auc")) == ["Mean recall"]
    assert list(glossary.new_in("Recalls of monitored moles, mean recall")) == ["Recall", "Monitor"]
    html = report(Example(), [])
    assert html.count(TERMS["QALY"]) == 1
    assert html.index(TERMS["QALY"]) < html.index("Two rows") < html.index(TERMS["discounted"])


def test_a_cut_keeps_the_most_important_rows_in_order_and_says_so(monkeypatch):
    monkeypatch.setattr(report_page, "MAX_ITEMS", 3)
    view = View("Rows", pl.DataFrame({"Row": list("abcde")}), importance=[0, 0, 1, 0, 2])
    html = report(Example([view]), [])
    assert re.findall(r"<td[^>]*>(\w)</td>", html) == ["a", "c", "e"]
    assert "the most important 3 of 5 rows" in html


def test_a_long_name_breaks_between_its_parts_and_stays_text():
    html = report(
        Example([View("Rows", pl.DataFrame({"Row": ["cohort.years_established<b>"]}))]), []
    )
    assert "cohort.<wbr>years_<wbr>established&lt;b&gt;" in html


def test_settings_are_plain_rows_and_only_the_scenarios_changes_are_listed():
    scenario = scenario_argument(read_scenario(None, {"cohort.years": 3}))
    policies = {"twice": {"policy": "change", "routine_interval_days": 183}}
    assert run_view(Run("simulate", {"scenario": scenario, "policies": policies})).frame.rows() == [
        ("scenario / cohort / years", "3.0"),
        ("policies / twice / policy", "change"),
        ("policies / twice / routine_interval_days", "183"),
    ]


def test_the_terminal_leads_with_the_findings_and_says_what_it_leaves_to_the_report(capsys):
    frame = pl.DataFrame({"a": ["b"]})
    deliver(Example([View("Main", frame), View("Minor", frame, detail=True)]), None)
    shown = capsys.readouterr().out
    assert shown.index("It gains") < shown.index("Main") < shown.index("Two rows were left out")
    assert TERMS["QALY"] in shown and "Add --out" in shown
    assert "Minor" not in shown and "discounted" not in shown


def ranked(**rewards):
    ones = np.ones(100, int)
    groups = {n: {"patients": ones, "melanomas": ones, "reward": r} for n, r in rewards.items()}
    ranking = Ranking.of(Comparison(groups, {}), {name: name for name in rewards})
    return ranking.best, " ".join([*ranking.verdict(), *ranking.remarks()])


NOISE = np.tile([1.0, -1.0], 50)


@pytest.mark.parametrize(
    ("gap", "words"),
    [
        (0 * NOISE, "naive and change tie for the highest reward."),
        (NOISE, "naive and change tie for the highest reward."),
        (NOISE + 0.001, "naive leads, but these patients do not tell it from change."),
        (
            NOISE + 5,
            "naive comes first, ahead of the strategy change by more than chance explains.",
        ),
    ],
)
def test_a_lead_is_claimed_only_beyond_chance(gap, words):
    best, said = ranked(naive=NOISE + gap, change=NOISE, perfect=NOISE + 99)
    assert best == "naive"
    assert words in said
    assert ("comes first" in said) == ("comes first" in words)
    assert "perfect is set aside" in said
