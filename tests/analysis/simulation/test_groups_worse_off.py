import polars as pl

from nevisim.analysis.simulation.risk_groups import groups_worse_off

COLUMNS = ["policy", "risk_group", "difference", "difference_low"]
ROWS = [
    ("usual-care", "familial", 0.0, 0.0),
    ("rl", "familial", -2.2, -3.0),
    ("rl", "many-nevi", 2.7, 1.3),
    ("rl", "other", 0.8, -0.9),
]
GROUPS = pl.DataFrame(ROWS, COLUMNS, orient="row").with_columns(measure=pl.lit("months_undetected"))


def test_only_a_group_that_is_clearly_worse_off_is_named():
    assert groups_worse_off(GROUPS, "rl") == [
        "Compared with usual-care, rl finds melanomas 2.7 months later in the risk group many-nevi."
    ]
    assert groups_worse_off(GROUPS, "usual-care") == []
