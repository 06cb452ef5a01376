import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.outcomes.decision import Decision, Outcome
from nevisim.analysis.reporting import page as report_page
from nevisim.analysis.reporting.result import report
from nevisim.analysis.reporting.standings import Ranking
from nevisim.analysis.simulation.validation import departures, model_basis, validation_view
from nevisim.analysis.statistics.comparison import Comparison
from nevisim.policies.registry import REGISTRY, Kind

RULE = "threshold:excise=0.3"
SMALL = {"patients": 300, "settings": {"cohort.mean_lesions": 20}}
PATIENT = np.arange(2000)


def decision(gain, grave="deaths"):
    """The new policy spares 400 excisions in 2,000 patients, adds 200 visits, and saves 1 life."""
    ones = np.ones(len(PATIENT), int)
    old = {"patients": ones, "melanomas": ones, "excised": ones, "visits": ones}
    old |= {"deaths": 1 * (PATIENT < 9), "reward": 0.0 * ones}
    new = old | {"excised": 1 * (PATIENT >= 400), "visits": ones + (PATIENT < 200)}
    new |= {"deaths": 1 * (PATIENT < 8), "reward": gain + (-1.0) ** PATIENT}
    specs = {"new": "naive", "old": "usual-care"}
    outcomes = [
        Outcome(name, name, of_cancer=name == grave) for name in ("deaths", "excised", "visits")
    ]
    return Decision(
        Ranking.of(Comparison({"new": new, "old": old}, {}), specs), outcomes, "Per k", 0.5
    )


def test_the_lead_gives_gains_and_costs_against_usual_care_and_claims_nothing_unclear():
    lead, doubt = decision(1).findings()
    assert lead == (
        "These results favour new over old. Per k, new in place of old means 200 fewer excised. "
        "The cost is 100 more visits. The effect on deaths is unclear."
    )
    assert doubt.startswith(
        "Chance could explain the change in deaths (0.5 fewer here, but anywhere"
    )
    old, new = decision(1).view().frame.rows()
    assert [cell.split()[0] for cell in (*old[:2], *new)] == [
        "old",
        "4.5",
        "new",
        "-0.5",
        "-200",
        "+100",
    ]


def test_a_winner_that_does_worse_on_a_cancer_outcome_is_flagged():
    assert "only if you accept a worse outcome" in decision(1, grave="visits").findings()[0]


@pytest.mark.parametrize(
    ("gain", "advice"),
    [(-1, "favour keeping old"), (0, "new and old tie"), (0.001, "do not clearly favour either")],
)
def test_no_change_is_advised_without_a_clear_lead(gain, advice):
    assert advice in decision(gain).findings()[0]


def test_a_simulation_names_a_tie_and_what_it_cannot_rank():
    policies = {"a": RULE, "b": RULE, "perfect": "perfect", "none": "no-surveillance"}
    result = ns.simulate(policies=policies, **SMALL)
    said = " ".join(result.findings())
    assert said.startswith("b and a tie.") and "comes first" not in said
    assert "perfect is set aside" in said and "cannot rank none," in said
    excised = result.summary["benign_excised"][0] / 0.3
    assert result.views()[0].frame["Needless excisions"][0].startswith(f"{excised:,.0f} (")
    assert result.descriptions()["a"].endswith("Its options are excise=0.3.")


def test_more_visits_are_not_favoured_by_a_table_that_leaves_them_free():
    result = ns.simulate(policies=[RULE, f"{RULE}@routine_interval_days=183"], **SMALL)
    lead = result.findings()[0]
    assert lead.startswith("For 1,000 patients over 10 years") and "more visits" in lead
    assert "favour" not in lead and "cannot rank" in result.findings()[-1]


def test_a_strategy_that_cannot_be_ranked_still_gets_its_sentence():
    policies = {"a": RULE, "b": "naive", "twice": f"{RULE}@routine_interval_days=183"}
    assert "twice in place of a means" in " ".join(
        ns.simulate(policies=policies, **SMALL).findings()
    )


@pytest.mark.parametrize("rewards", ["default", "paper-management"])
def test_a_cohort_with_no_melanoma_gets_no_sentence_about_a_missing_share(rewards):
    rows = pl.DataFrame({"score": np.linspace(0.1, 0.9, 20), "diagnosis": "nevus"})
    result = ns.replay(rows, ["dismiss-all", "excise-all"], rewards=rewards)
    assert "needless excisions" in " ".join(result.findings())
    assert not {"n/a", "nan"} & set(" ".join(result.findings()).split())


def test_every_built_in_policy_describes_itself():
    assert [name for name, kind in REGISTRY.items() if kind.description == Kind.description] == []


def test_the_page_says_when_the_scenario_is_not_the_validated_one():
    def departs(settings, own=None):
        return " ".join(departures(ns.read_scenario(None, settings), own or {}))

    assert not departs({"cohort.patients": 5, "cohort.years": 5, "scores.auc": 0.9})
    assert not departs({"economics.visit_cost": 1}, {"a": {"economics.visit_cost": 2}})
    assert "it changes cohort.years and melanoma.rate" in departs(
        {"melanoma.rate": 0.1, "cohort.years": 30}
    )
    assert "groups.familial.share" in departs({"groups.familial.share": 0.1})
    assert "own settings of twice" in departs({}, {"twice": {"routine_interval_days": 183}})


def test_the_validation_is_that_of_the_recorded_fit():
    rows = validation_view().frame.filter(Figure="Melanomas at the first visit")
    assert rows["Cohort", "Observed", "Met"].row(0) == ("Sydney", "0.045", "yes, but far")
    assert "where Sydney had 8%" in " ".join(model_basis(ns.read_scenario()))


def test_a_long_timeline_loses_no_melanoma(monkeypatch):
    settings = {
        "melanoma.rate": 0.5,
        "cohort.mean_lesions": 300,
        "melanoma.risk_spread": 0,
        "cohort.years": 20,
        "clinic.drop_out": 0,
    }
    result = ns.timeline(policy="threshold:excise=0.5,monitor=0.001", settings=settings)
    events = result.events
    melanomas = len(events.filter(event="melanoma arises"))
    about_them = len(events.filter(pl.col("truth").str.starts_with("melanoma")))
    monkeypatch.setattr(report_page, "MAX_ITEMS", about_them + 2)
    html = report(result, [])
    assert melanomas and html.count(">melanoma arises<") == melanomas
    assert len(result.views()[0].frame) == melanomas
    assert "Showing the most important" in html and ">dies of " in html


def test_accuracy_is_first_given_as_counts():
    score = np.r_[np.repeat([0.9, 0.1], [80, 20]), np.repeat([0.9, 0.1], [40, 360])]
    rows = pl.DataFrame({"score": score, "diagnosis": ["melanoma"] * 100 + ["nevus"] * 400})
    lead = ns.evaluate(rows, cut_off=0.5).findings()[0]
    assert lead.startswith("Of 1,000 lesions like these, 200 are melanomas.")
    assert "flags 160 (" in lead and "wrongly flags 80 (" in lead
