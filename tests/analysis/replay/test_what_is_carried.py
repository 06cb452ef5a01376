"""What a cohort knows reaches its policies, its sweeps and the record of its run."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import nevisim as ns

ROW = np.arange(400)
MELANOMA = ROW % 9 == 0
ROWS = pl.DataFrame(
    {
        "patient_id": ROW // 4,
        "lesion_id": ROW,
        "age": 30 + ROW // 8,
        "diagnosis": np.where(MELANOMA, "melanoma", np.where(ROW % 9 == 1, "akiec", "nevus")),
        "score": expit(np.random.default_rng(0).normal(2 * MELANOMA - 2)),
    }
)
RULE = "threshold:excise=0.2"


@pytest.mark.parametrize("generated", [False, True])
def test_a_learner_is_told_its_training_patients_ages(generated):
    ages = []

    class Curious:
        def fit(self, training):
            ages.append(training.seen.age)

        def act(self, seen):
            return np.zeros(len(seen), int)

    if generated:
        ns.simulate(None, {"own": Curious}, patients=20, settings={"cohort.mean_lesions": 5})
    else:
        ns.replay(ROWS, {"own": Curious}, folds=2)
        assert sorted(np.concatenate(ages)) == ROWS["age"].to_list()
    assert ages and all(age.min() >= 18 and age.std() > 5 for age in ages)


def test_perfect_follows_each_patients_own_table():
    refusing = pl.when(pl.col("patient_id") < 50).then(-20.0)
    result = ns.replay(ROWS.with_columns(reward_melanoma_excise=refusing), "perfect")
    assert result.summary["melanomas_caught"].item() == MELANOMA[200:].sum()


def test_a_cell_that_preferences_set_is_not_swept():
    rows = ROWS.with_columns(excisions_per_melanoma=10)
    with pytest.raises(ns.InputError, match=r"excisions_per_melanoma sets melanoma\.dismiss"):
        ns.sweep(rows, vary={"melanoma.dismiss": "-40,-7"})
    result = ns.sweep(rows, RULE)
    assert {*result.summary["cell"]} == {"benign.monitor", "benign.excise", "melanoma.monitor"}
    assert "preferences set melanoma.dismiss" in result.notes()[-1]
    one = ROWS.with_columns(excisions_per_melanoma=pl.when(patient_id=0).then(10))
    assert ns.sweep(one, vary={"melanoma.dismiss": "-40,-7"}).summary["reward"].n_unique() == 2


def test_a_run_records_the_options_that_its_cohort_was_read_under(tmp_path):
    ROWS.write_csv(file := tmp_path / "cohort.csv")
    with ns.file_options(diagnoses={"akiec": "benign"}):
        cohort = ns.read_cohort(file)
    ns.save(result := ns.replay(cohort, RULE), tmp_path / "out")
    assert ns.repeat(tmp_path / "out").summary.equals(result.summary)
    assert not result.summary.equals(ns.replay(file, RULE).summary)
    assert "--diagnosis=akiec=" in ns.Exploration(cohort, RULE).command("table.csv")


def test_cohorts_that_were_read_in_different_ways_are_not_repeated(tmp_path):
    ROWS[:200].write_csv(test := tmp_path / "test.csv")
    ROWS[200:].with_columns(other=pl.col("score") ** 2).write_csv(rest := tmp_path / "rest.csv")
    training = ns.read_cohort(rest, columns={"score": "other"})
    ns.save(ns.replay(test, "threshold", fit_on=training), tmp_path / "out")
    with pytest.raises(ns.InputError, match="cohort"):
        ns.repeat(tmp_path / "out")
    with pytest.raises(ns.InputError, match="has been read already"):
        ns.replay(training, RULE, columns={"score": "score"})


def test_the_explorer_offers_no_command_for_a_cohort_in_memory():
    assert ns.Exploration(ROWS, RULE).command("table.csv").startswith("# No command")


def test_the_notes_on_an_adviser_are_of_the_adviser():
    advised = ["clinician:advice=threshold:max_excisions=0.5", "clinician:advice=dqn:updates=25"]
    notes = " ".join(ns.replay(ROWS, advised, folds=2).notes())
    assert "holds for the adviser acting alone" in notes and "by chance" not in notes
    assert "The adviser: In at least one fit" in notes
