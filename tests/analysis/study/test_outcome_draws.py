"""`simulate` across draws of the uncertain settings."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import nevisim as ns
from nevisim.app.runs.repeating import repeat
from nevisim.cohorts.scenario import DEFAULT, value_of

TINY = {"cohort.mean_lesions": 5, "cohort.years": 4, "cohort.patients": 50}
CERTAIN = {key: value_of(DEFAULT, key) for key in DEFAULT.uncertainty}
RULES = {"none": "no-surveillance", "looks": "dismiss-all"}


def test_the_draws_are_those_of_economics_and_the_base_case_stays(tmp_path):
    result = ns.simulate(None, RULES, settings=TINY, draws=3, seed=4)
    priced = ns.economics(None, RULES, settings=TINY, draws=3, seed=4).draws
    own = result.files()["outcome_draws.csv"].filter(policy="looks")
    assert_frame_equal(own[list(DEFAULT.uncertainty)], priced[list(DEFAULT.uncertainty)])
    assert_frame_equal(result.summary, ns.simulate(None, RULES, settings=TINY, seed=4).summary)
    result.figures = dict
    ns.save(result, tmp_path)
    assert_frame_equal(repeat(tmp_path).across_draws, result.across_draws)


def test_the_range_of_visits_is_that_of_attendance_without_the_noise():
    """Patients come to their first visit, and to each of three more with the drawn chance."""
    chance = {"clinic.routine_attendance": {"distribution": "uniform", "low": 0.4, "high": 0.6}}
    steady = {"clinic.drop_out": 0, "melanoma.rate": 0, "cohort.mean_age": 18, "cohort.age_sd": 0}
    settings = CERTAIN | TINY | steady | chance | {"cohort.patients": 30}
    result = ns.simulate(None, RULES, settings=settings, draws=100)
    visits = result.across_draws.filter(pl.col("comparator") == "none", measure="visits")
    # With the noise left in, the range would be from about 2,050 to 2,950.
    assert visits["mean", "low", "high"].row(0) == approx((2500, 2215, 2785), abs=70)
    (sentence,) = [each for each in result.findings() if each.startswith("Across 100 draws")]
    assert "more visits, and no sure change in melanomas found in situ" in sentence


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--draws", 1], "--draws must be"),
        (["--draw-patients", 9], "need --draws"),
        (["--draws", 2, "--draw-patients", 9, "--set", "clinic.visits_per_day=9"], "whole cohort"),
        (
            ["--draws", 2, "--draw-option", "strategies.naive.policy.excise=3"],
            "--draw-option takes",
        ),
    ],
)
def test_bad_draws_are_refused(cli, options, message):
    status, _, error = cli("simulate", "--policy", "naive", *options)
    assert status == 2 and message in error
