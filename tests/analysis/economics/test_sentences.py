import polars as pl

import nevisim as ns
from nevisim.analysis.economics.sentences import for_whom

SMALL = {"cohort.mean_lesions": 10, "cohort.years": 3}


def test_the_best_of_four_factors_is_not_named_on_a_bare_95_percent_interval():
    rows = [("age", 284.0, 5.0, 691.0, 170.0), *[(f, 0.0, -9.0, 9.0, 5.0) for f in "abc"]]
    values = pl.DataFrame(rows, ["factor", "value", "low", "high", "standard_error"], orient="row")
    assert "no clear gain" in for_whom(pl.DataFrame(), values, None)[0]


def test_a_threshold_price_says_when_it_includes_a_change_of_interval():
    def said(rival):
        result = ns.economics(policies=["usual-care", rival], patients=200, settings=SMALL)
        return "different intervals" in " ".join(result.findings())

    assert said("naive@routine_interval_days=730") and not said("naive")
