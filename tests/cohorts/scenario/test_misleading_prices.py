import pytest

import nevisim as ns
from nevisim.cohorts.scenario import changed

ENGLAND = {"economics.base_case": "england"}
RATE = "economics.conversion_rate"


def test_england_in_another_year_needs_its_own_rate():
    later = ENGLAND | {"economics.price_year": 2027}
    with pytest.raises(ns.InputError, match="For another year, set economics"):
        ns.read_scenario(later)
    assert ns.read_scenario(later | {RATE: 0.55}).economics.price_year == 2027


def test_a_corrected_rate_moves_a_converted_threshold_but_not_a_countrys_own():
    euros = ns.read_scenario({"economics.currency": "EUR", RATE: 0.55})
    assert changed(euros, {RATE: 0.7}).economics.willingness_to_pay == 35_000
    assert changed(ns.read_scenario(ENGLAND), {RATE: 0.6}).economics.willingness_to_pay == 25_000


@pytest.mark.parametrize("typed", ["+20%", "120%"])
def test_a_percentage_that_looks_like_a_change_is_refused(typed):
    with pytest.raises(ns.InputError, match="never a change"):
        ns.read_scenario({"melanoma.rate": typed})
