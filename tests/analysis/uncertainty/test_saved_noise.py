"""Draws that nevisim saved with their noise must not come back with an inflated EVPI."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns

# Without its noise, B gains 1 in every draw. With it, B seems to lose 4 in one of the two.
NOISY = pl.DataFrame({"cost_A": 0, "cost_B": [4, -6], "effect_A": 1, "effect_B": 1})
NOISE = {"cost_A": 0, "cost_B": pl.Series([5, -5]), "effect_A": 0, "effect_B": 0}
MARKED = NOISY.with_columns(**{f"noise_in_{name}": noise for name, noise in NOISE.items()})


def evpi(result):
    return result.acceptability.filter(wtp=result.wtp[0])["evpi"][0]


def test_the_noise_that_a_table_states_is_taken_out():
    assert evpi(ns.economics(from_draws=NOISY)) == 2
    result = ns.economics(from_draws=MARKED)
    assert evpi(result) == 0 and not result.draws.parameters


def test_noise_for_only_some_columns_is_refused():
    with pytest.raises(ns.InputError, match="has no 'noise_in_effect_B'"):
        ns.economics(from_draws=MARKED.drop("noise_in_effect_B"))


@pytest.mark.parametrize(("table", "warned"), [(NOISY, True), (MARKED, False)])
def test_a_file_that_does_not_state_its_noise_opens_with_a_warning(tmp_path, table, warned):
    table.write_csv(path := tmp_path / "draws_with_noise.csv")
    assert ("Do not report the EVPI" in ns.economics(from_draws=path).findings()[0]) == warned


def test_the_saved_draws_give_the_figures_of_their_run(tmp_path):
    rules = {"none": "no-surveillance", "AI": "threshold:excise=0.2"}
    run = ns.economics(None, rules, settings={"cohort.mean_lesions": 5}, patients=40, draws=20)
    run.tables()["draws_with_noise.csv"].write_csv(path := tmp_path / "renamed.csv")
    again = ns.economics(from_draws=path)
    for table in "acceptability", "increments", "evppi":
        assert_frame_equal(getattr(again, table), getattr(run, table))
