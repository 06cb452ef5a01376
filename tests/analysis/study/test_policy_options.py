from math import inf

import numpy as np
import pytest

import nevisim as ns
from nevisim.analysis.simulation.api import run_study
from nevisim.analysis.study.study import Study, is_option_key

SMALL = ns.read_scenario({"cohort.patients": 50, "cohort.years": 3, "cohort.mean_lesions": 5})


def above(seen, cut=0.5, action="excise"):
    return np.where(seen.score >= cut, action, "dismiss")


def test_one_option_changes_and_the_fitted_others_stay():
    study = Study.prepare(SMALL, {"a.b": "change", "naive": "naive"})
    key = "strategies.a.b.policy.keep"
    assert is_option_key(key) and not is_option_key("strategies.policy.clinic.drop_out")
    changed = study.with_options({key: np.float64(0.75), "clinic.drop_out": 0.5})
    before, after = (each.policies["a.b"].fitted_options() for each in (study, changed))
    assert after == before | {"keep": 0.75} != before
    assert (study.option(key), changed.option(key)) == (before["keep"], 0.75)
    assert changed.policies["naive"] is study.policies["naive"] and changed.scenario == SMALL


def test_excise_may_be_moved_below_monitor():
    study = Study.prepare(SMALL, {"rule": "threshold:excise=0.4,monitor=0.2"})
    moved = [study.with_options({"strategies.rule.policy.excise": to}) for to in (0.1, 0.3)]
    assert [each.option("strategies.rule.policy.monitor") for each in moved] == [inf, 0.2]


def test_a_new_limit_is_tuned_for_and_holds_on_other_patients(monkeypatch):
    monkeypatch.setattr("nevisim.simulator.training.patients.MOST_PATIENTS", 1500)
    steady = {"cohort.patients": 3000, "clinic.drop_out": 0, "cohort.mean_age": 25}
    study = Study.prepare(ns.read_scenario(SMALL, steady), {"rule": "threshold:monitor=never"})
    limited = study.with_options({"strategies.rule.policy.max_excisions": 0.008})
    free, held = (run_study(each).summary.row(0, named=True) for each in (study, limited))
    yearly = [(row["benign_excised"] + row["melanomas_caught"]) / 9000 for row in (free, held)]
    assert yearly[0] > 0.012 and yearly[1] == pytest.approx(0.008, rel=0.3)
    assert any("at most 0.008 excisions" in note for note in limited.notes)


def test_options_of_a_doctor_an_adviser_and_a_function():
    policies = {"doctor": "clinician:advice=threshold:excise=0.4,follow=0.5", "own": above}
    values = {"doctor.policy.excise": 0.1, "doctor.policy.follow": 1.0, "own.policy.cut": 0.2}
    values = {f"strategies.{key}": value for key, value in values.items()}
    study = Study.prepare(SMALL, policies)
    assert [study.option(key) for key in values] == [0.4, 0.5, 0.5]
    changed = study.with_options(values)
    assert {key: changed.option(key) for key in values} == values
    assert changed.policies["doctor"].adviser.fitted_options() == {"excise": 0.1, "monitor": inf}
    assert changed.policies["doctor"].habits["follow_less"] == 1


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("rul.policy.excise", "Did you mean 'rule'"),
        ("rule.policy.exise", "Did you mean 'excise'"),
        ("rule.policy.excise", "from 0 to 1"),
        ("own.policy.cutt", "Did you mean 'cut'"),
    ],
)
def test_a_wrong_option_is_refused(key, message):
    study = Study.prepare(SMALL, {"rule": "threshold:excise=0.4", "own": above})
    with pytest.raises(ns.InputError, match=message):
        study.with_options({f"strategies.{key}": 2.0})
