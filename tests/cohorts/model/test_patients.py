"""Risk groups, age, established cohorts, pathologists and advanced disease."""

import tomllib

import numpy as np
import polars as pl
import pytest
from pytest import approx

import nevisim as ns
from nevisim.cohorts.model import Population, World
from nevisim.cohorts.scenario import scenario_argument, to_toml
from nevisim.policies.rules import UsualCare
from nevisim.simulator.generated import Group, Route, Strategy

TWO_GROUPS = {
    "groups": {
        "a": {"share": 0.2, "relative_risk": 4, "earlier_melanoma": 1, "extra_age": 10},
        "b": {"share": 0.3, "relative_nevi": 3},
    }
}
YOUNG = {"cohort.mean_age": 20, "cohort.age_sd": 0, "groups": {}}


def people(count, settings):
    return Population(World.of(ns.read_scenario(settings)), np.arange(count), 0)


def test_groups_differ_as_set_and_leave_the_cohorts_means_alone():
    flat = {"melanoma.rate": 0.2, "melanoma.risk_doubling_years": 1e6, "cohort.age_sd": 5}
    cohort = people(100_000, TWO_GROUPS | flat)
    onsets = np.bincount(cohort.melanomas.patient, cohort.melanomas.onset > 0, len(cohort))
    sizes = np.bincount(cohort.group)
    rates = np.bincount(cohort.group, onsets) / np.bincount(cohort.group, cohort.end / 365)
    assert sizes / len(cohort) == approx([0.2, 0.3, 0.5], abs=0.005)
    assert rates == approx(0.2 * np.array([4, 1, 1]) / 1.6, rel=0.03)
    assert np.bincount(cohort.group, cohort.nevi) / sizes == approx(
        [93.75, 281.25, 93.75], rel=0.02
    )
    assert np.bincount(cohort.group, cohort.age) / sizes == approx([55, 45, 45], abs=0.1)
    assert (cohort.earlier_melanoma == (cohort.group == 0)).all()


def test_a_group_can_be_followed_alone_as_the_same_patients():
    whole, alone = (people(2000, TWO_GROUPS | {"cohort.only_group": name}) for name in ("", "a"))
    of_a = whole.group == 0
    assert not alone.group.any() and (alone.nevi[of_a] == whole.nevi[of_a]).all()
    onsets = (p.melanomas.onset[of_a[p.melanomas.patient]] for p in (whole, alone))
    assert np.array_equal(*onsets)


@pytest.mark.parametrize("groups", [TWO_GROUPS, {"groups": {}}, {"groups.new one.share": 0.1}])
def test_groups_survive_both_formats(groups):
    doubt = {"groups.a.relative_risk": {"distribution": "gamma", "mean": 4, "sd": 1}}
    scenario = ns.read_scenario(groups, doubt if groups is TWO_GROUPS else None)
    assert ns.read_scenario(tomllib.loads(to_toml(scenario))) == scenario
    assert ns.read_scenario(scenario_argument(scenario)) == scenario


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups.familial.share": 0.9}, "add up to 1.55"),
        ({"groups.familial.risk": 2}, "no setting of a risk group 'risk'"),
        ({"groups.familial.relative_risk": -1}, "groups.familial.relative_risk is -1"),
        ({"groups.other.share": 0.1}, "in no risk group"),
        ({"cohort.only_group": "famlial"}, "Did you mean 'familial'"),
        ({"groups.familal.relative_risk": 3}, "no risk group 'familal'"),
    ],
)
def test_bad_groups(settings, message):
    with pytest.raises(ns.InputError, match=message):
        ns.read_scenario(settings)


def test_risk_doubles_with_age_and_has_its_set_mean_at_entry():
    settings = {"melanoma.rate": 1, "melanoma.risk_doubling_years": 10, "melanoma.risk_spread": 0}
    onset = people(20_000, YOUNG | settings | {"cohort.years": 11}).melanomas.onset / 365
    first, eleventh = (((year < onset) & (onset < year + 1)).sum() for year in (0, 10))
    assert eleventh / first == approx(2, rel=0.04)
    onset = people(100_000, settings | {"cohort.mean_age": 30, "cohort.years": 0.5}).melanomas.onset
    assert (onset > 0).sum() / 100_000 == approx(10 / np.log(2) * (2**0.05 - 1), rel=0.02)


def test_nevi_appear_less_and_fade_more_with_age():
    def counts(age):
        settings = YOUNG | {"cohort.mean_age": age, "melanoma.rate": 0, "cohort.years": 1}
        cohort = people(3000, settings)
        lesions, nevi = cohort.lesions, cohort.nevi.sum()
        return (lesions.appears > 0).sum() / nevi, (lesions.gone <= 365).sum() / nevi

    assert counts(45) == approx((0.015, 0.015), rel=0.06)
    assert counts(25) == approx((0.03, 0.015 / 2**0.5), rel=0.06)


def test_deaths_do_not_fall_as_patients_notice_less():
    def deaths(per_mm):
        settings = {"melanoma.self_detection_per_mm": per_mm, "melanoma.self_detection_in_situ": 0}
        settings |= {"cohort.mean_lesions": 1, "melanoma.rate": 0.05}
        result = ns.simulate(policies="no-surveillance", patients=100_000, settings=settings)
        return result.summary["melanoma_deaths"][0]

    watchful, lax, blind = map(deaths, (0.5, 0.05, 0.0001))
    assert watchful < lax <= blind


def test_an_established_cohort_has_no_backlog_and_keeps_its_images():
    settings = {"cohort.mean_lesions": 40, "melanoma.rate": 0.1, "melanoma.years_unchecked": 6}
    new, old = (
        ns.simulate(policies="usual-care", patients=3000, years=4, settings=settings | own)
        for own in ({}, {"cohort.years_established": 6})
    )
    at_entry = [(result.melanomas["onset_day"] < 0).sum() for result in (new, old)]
    assert at_entry[1] < 0.7 * at_entry[0]
    assert old.clinic["late_rate_ratio"][0] > new.clinic["late_rate_ratio"][0]
    assert old.summary["patient_years"][0] == approx(new.summary["patient_years"][0], rel=0.01)
    assert old.melanomas["removed_day"].min() > 0
    first_day = old.audit(0).filter(day=0)
    assert first_day["age"][0] == approx(new.audit(0)["age"][0])


def test_pathologists_errors_move_the_report_and_the_bill_but_not_the_truth():
    def run(overcall, undercall):
        settings = {"pathology.overcall": overcall, "pathology.undercall": undercall}
        settings |= {"cohort.mean_lesions": 30, "melanoma.rate": 0.1}
        options = {"policies": "threshold:excise=0.15", "patients": 2000, "settings": settings}
        return ns.simulate(**options), ns.economics(**options).breakdown.filter(item="treatment")[
            "cost"
        ][0]

    (right, bill), (over, larger), (under, smaller) = run(0, 0), run(1, 0), run(0, 1)
    assert right.summary.equals(over.summary) and right.summary.equals(under.summary)
    years, benign = right.summary.select("years_in_surveillance", "benign_excised").row(0)
    assert right.clinic["benign_excised_per_year"][0] == approx(benign / years)
    assert over.clinic["benign_excised_per_year"][0] == under.clinic["in_situ_share"][0] == 0
    assert smaller < bill < larger


def test_clinic_figures_agree_with_the_table_of_melanomas():
    settings = {"pathology.overcall": 0, "pathology.undercall": 0, "clinic.drop_out": 0}
    settings |= {"cohort.mean_lesions": 30, "melanoma.rate": 0.1}
    result = ns.simulate(policies="usual-care", patients=2000, settings=settings)
    day = pl.col("removed_day")
    seen = result.melanomas.filter(
        ((pl.col("outcome") == "caught") & (day != 14)) | (pl.col("outcome") == "self_detected")
    )
    mm, years = seen["thickness_mm"], result.summary["years_in_surveillance"][0]
    expected = {
        "melanomas_per_year": len(seen) / years,
        "in_situ_share": (mm == 0).mean(),
        "over_1mm_share": (mm >= 1.05).mean(),
        "median_thickness_mm": mm.filter(mm > 0).median(),
        "self_detected_share": (seen["outcome"] == "self_detected").mean(),
        "visits_per_year": result.summary["visits"][0] / years,
        "repeat_share": 1 - seen["patient"].n_unique() / len(seen),
    }
    assert result.clinic.select(*expected).row(0, named=True) == approx(expected)


def test_a_run_in_gives_the_later_years_of_one_long_run():
    def for_change(established, years):
        settings = {"cohort.years_established": established, "cohort.years": years}
        settings |= {"clinic.drop_out": 0, "cohort.mean_age": 40 + established}
        cohort = people(1500, settings)
        strategy = Strategy(UsualCare(), cohort.world.scenario.clinic)
        done = Group(cohort, ns.read_rewards()).follow(strategy).excisions
        return ((done["route"] == Route.CHANGED) & (done["decided"] >= 365 * (years - 4))).sum()

    assert for_change(5, 4) == approx(for_change(0, 9), rel=0.15)


def test_an_established_clinic_counts_every_visit_and_has_only_the_photographs_it_took():
    settings = {"cohort.years_established": 3, "clinic.photography": 0, "melanoma.rate": 0.2}
    settings |= {"cohort.mean_lesions": 20}
    clinic = ns.simulate(
        policies="usual-care@photography=1", patients=500, years=0.5, settings=settings
    ).clinic
    assert clinic["melanomas_at_entry"][0] == clinic["photograph_share"][0] == 0
    assert clinic["dermoscopy_share"][0] > 0
