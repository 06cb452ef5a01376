"""What an established cohort's earlier years leave for the results' first visit."""

import pytest
from pytest import approx

import nevisim as ns

ESTABLISHED = {"cohort.mean_lesions": 10, "cohort.years_established": 5, "melanoma.rate": 0.1}


def summary(settings):
    options = {"patients": 6000, "years": 0.5, "settings": ESTABLISHED | settings}
    return ns.simulate(None, "usual-care", **options).summary.row(0, named=True)


@pytest.mark.parametrize(
    "settings", [{"clinic.routine_interval_days": 364}, {"cohort.years_established": 5.02}]
)
def test_the_last_earlier_visit_is_a_whole_interval_before_the_first(settings):
    assert summary(settings)["melanomas_caught"] == approx(
        summary({})["melanomas_caught"], rel=0.15
    )


def test_a_melanoma_that_still_waits_for_its_excision_is_not_lost():
    # With a wait of over a year, those of the last earlier visit are in place too.
    slow, usual = (summary({"clinic.excision_wait_days": days}) for days in (400, 14))
    assert slow["melanomas"] > usual["melanomas"] + 0.5 * usual["melanomas_caught"]
