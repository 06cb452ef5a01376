import polars as pl

import nevisim as ns
from nevisim.analysis.simulation.risk_groups import groups_worse_off

COLUMNS = ["policy", "risk_group", "difference", "difference_low"]
ROWS = [
    ("usual-care", "familial", 0.0, 0.0),
    ("rl", "familial", -2.2, -3.0),
    ("rl", "many-nevi", 2.7, 1.3),
    ("rl", "other", 0.8, -0.9),
]
GROUPS = pl.DataFrame(ROWS, COLUMNS, orient="row").with_columns(
    measure=pl.lit("months_undetected"), comparator=pl.lit("usual-care")
)


def test_only_a_group_that_is_clearly_worse_off_is_named():
    assert groups_worse_off(GROUPS, "rl") == [
        "Compared with usual-care, rl finds melanomas 2.7 months later in the risk group many-nevi."
    ]
    assert groups_worse_off(GROUPS, "usual-care") == []


def test_groups_and_draws_have_the_comparator_of_the_opening():
    policies, settings = ["no-surveillance", "usual-care"], {"cohort.mean_lesions": 5}
    result = ns.simulate(None, policies, patients=600, settings=settings, draws=2, draw_patients=9)
    assert "usual-care, no-surveillance finds melanomas" in result.findings()[1]
    visits = result.risk_groups.filter(measure="visits").partition_by("policy")
    assert visits[0]["difference"].to_list() == (-visits[1]["value"]).to_list()
    drawn = result.across_draws.drop_nulls("comparator").filter(measure="visits")
    assert drawn["policy", "comparator"].rows() == [("no-surveillance", "usual-care")]
    assert drawn["mean"].item() < 0
