from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from scipy.special import ndtri

import nevisim as ns
from nevisim.analysis.calibration import priors
from nevisim.analysis.calibration.clinics import score_rise
from nevisim.analysis.calibration.emulator import Emulator

CALIBRATION = Path(__file__).parents[3] / "calibration"
SMALL = {"cohort.mean_lesions": 8}
QUICK = {"patients": 300, "years": 3, "simulations": 200, "settings": SMALL}
# Every melanoma is found by its owner at once, so their number is Poisson with a known mean.
POISSON = {
    "groups": {},
    "cohort": {"mean_lesions": 1, "mean_age": 18, "age_sd": 0, "lesions_spread": 0},
    "melanoma": {
        "rate": {"distribution": "gamma", "shape": 4, "rate": 100},
        "risk_spread": 0,
        "risk_doubling_years": 1e6,
        "years_unchecked": 0,
        "self_detection_in_situ": 100,
    },
    "pathology": {"undercall": 0},
    "clinic": {"drop_out": 0},
}


def targets(**figures):
    return pl.DataFrame({"figure": list(figures), "value": list(figures.values())})


def test_the_emulator_recovers_a_quadratic_and_its_noise():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 3))
    noise = random.multivariate_normal([0, 0], [[0.04, 0.03], [0.03, 0.09]], 3000)
    emulator = Emulator.fit(
        x, np.column_stack([1 + 2 * x[:, 0] * x[:, 1], x[:, 2] ** 2 - x[:, 0]]) + noise
    )
    assert emulator.predict(np.array([[1.0, 2, -1]]))[0] == approx([5, 0], abs=0.05)
    assert emulator.covariance.ravel() == approx([0.04, 0.03, 0.03, 0.09], abs=0.005)


@pytest.mark.parametrize("patients", [200, 2000])
def test_a_conjugate_case_in_closed_form(patients):
    """A gamma prior and a Poisson count give a gamma posterior, narrower in a larger clinic."""
    result = ns.calibrate(
        targets(melanomas_per_year=0.06),
        POISSON,
        fit=["melanoma.rate"],
        policy="no-surveillance",
        patients=patients,
        years=2,
    )
    exact, draws = (
        stats.gamma(4 + 0.12 * patients, scale=1 / (100 + 2 * patients)),
        result.posterior["melanoma.rate"],
    )
    assert draws.mean() == approx(exact.mean(), abs=0.3 * exact.std())
    assert draws.std() == approx(exact.std(), rel=0.15)


@pytest.fixture(scope="module")
def calibrated():
    figures = targets(melanomas_per_year=0.08, benign_excised_per_year=0.06)
    fit = ["melanoma.rate", "doctor.excise_share", "doctor.follow_less"]
    return ns.calibrate(figures, fit=fit, **QUICK)


def test_it_says_what_the_figures_cannot_pin_down(calibrated):
    assert calibrated.fit["within"].all()
    assert calibrated.settings["pinned_down"].to_list() == [True, True, False]
    assert calibrated.findings()[-1].endswith("as before: doctor.follow_less.")


def test_any_command_takes_the_result_and_draws_it_jointly(calibrated, tmp_path, cli):
    ns.save(calibrated, tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "moved")
    for scenario in calibrated.scenario, tmp_path / "moved/scenario.toml":
        clinic = ns.simulate(scenario, "usual-care", patients=6000).clinic
        assert clinic["melanomas_per_year"][0] == approx(0.08, rel=0.15)
        draws = ns.economics(scenario, "usual-care", patients=10, draws=6).files()["draws.csv"]
        keys = calibrated.posterior.columns
        assert set(draws.select(keys).rows()) <= set(calibrated.posterior.rows())
    assert pl.read_csv(tmp_path / "moved/fit.csv").columns[:5] == [
        "figure",
        "observed",
        "mean",
        "low",
        "high",
    ]
    (tmp_path / "moved/posterior.parquet").unlink()
    status, _, error = cli("economics", tmp_path / "moved/scenario.toml", "--draws", 4)
    assert status == 2 and "posterior.parquet" in error


def test_it_says_when_no_setting_reaches_a_target(cli, tmp_path):
    (tmp_path / "t.csv").write_text(
        "My clinic\n\nFigure;Value\nVisits per year;9\nin_situ_share;55%\n"
    )
    options = [
        "--patients",
        60,
        "--years",
        10,
        "--simulations",
        200,
        "--set",
        "cohort.mean_lesions=5",
    ]
    out = ["--fit", "melanoma.rate", "--out", tmp_path / "out"]
    status, printed, _ = cli("calibrate", tmp_path / "t.csv", *options, *out)
    assert status == 0 and "No setting that was tried reaches visits_per_year" in " ".join(
        printed.split()
    )
    again = ns.repeat(tmp_path / "out")
    assert again.posterior.equals(pl.read_parquet(tmp_path / "out/posterior.parquet"))


def test_cohorts_share_a_history_and_keep_their_own_risk(tmp_path):
    for name in "low", "high", "unseen":
        (tmp_path / f"{name}.toml").write_text("[cohort]\npatients = 300\nyears = 3")
    (tmp_path / "t.csv").write_text(
        "cohort,figure,value,low,high,use\nlow.toml,melanomas_per_year,0.02,,,fit\n"
        "high.toml,melanomas_per_year,0.12,,,fit\nhigh.toml,in_situ_share,,0.3,,fit\n"
        "unseen.toml,melanomas_per_year,1.9,,,check\n"
    )
    fit = ["melanoma.rate", "melanoma.in_situ_months"]
    result = ns.calibrate(tmp_path / "t.csv", fit=fit, simulations=200, settings=SMALL)
    assert result.posterior.columns == [
        "melanoma.rate",
        "high: melanoma.rate",
        "melanoma.in_situ_months",
    ]
    low, high, _ = result.posterior.mean().row(0)
    assert high > 3 * low and result.fit["within"].to_list() == [True, True, True, False]
    assert "0 of 1 held-out figures" in result.findings()[2]
    assert "misses some of your figures" in result.findings()[0]


def test_another_processors_rounding_does_not_move_the_posterior(calibrated, monkeypatch):
    monkeypatch.setattr(priors, "ndtri", lambda share: ndtri(share) * (1 + 4e-16))
    figures = targets(melanomas_per_year=0.08, benign_excised_per_year=0.06)
    again = ns.calibrate(figures, fit=calibrated.posterior.columns, **QUICK)
    assert again.posterior.to_numpy() == approx(calibrated.posterior.to_numpy(), rel=1e-9)


def test_cohorts_whose_files_share_a_name_are_refused():
    table = pl.concat([targets(visits_per_year=1.0)] * 2)
    with pytest.raises(ns.InputError, match="has the name of another cohort's"):
        ns.calibrate(table.with_columns(cohort=pl.Series(["a/clinic.toml", "b/clinic.toml"])))


def test_workers_give_the_same_posterior(calibrated):
    figures = targets(melanomas_per_year=0.08, benign_excised_per_year=0.06)
    on_dask = ns.calibrate(figures, fit=calibrated.posterior.columns, workers=1, **QUICK)
    assert on_dask.posterior.equals(calibrated.posterior)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (targets(in_situ_shar=0.5), QUICK, "Did you mean 'in_situ_share'"),
        (targets(in_situ_share=54), QUICK, "Write a share as 0.54 or as 54%"),
        (targets(in_situ_share=0.5).with_columns(low=0.6), QUICK, "from low to high"),
        (pl.concat([targets(in_situ_share=0.5)] * 2), QUICK, "given twice"),
        (targets(in_situ_share=0.5), {"years": 3}, "Give --patients and --years"),
        (targets(in_situ_share=0.5), {"patients": 900}, "Give --patients and --years"),
        (targets(in_situ_share=0.5), QUICK | {"fit": ["economics.ai_fee"]}, "say nothing of"),
        (
            targets(in_situ_share=0.5),
            QUICK | {"fit": ["clinic.recall_attendance"]},
            "needs a prior",
        ),
        (targets(in_situ_share=0.5), QUICK | {"fit": ["groups.familal.share"]}, "familial.share"),
        (targets(late_rate_ratio=0.5), QUICK | {"years": 1}, "have no late_rate_ratio"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.calibrate(table, **options)


def test_winklers_sensitivities_are_a_rise_of_half_an_sd():
    first, last = (1.0 * (np.arange(59) < found) for found in (15, 26))
    assert score_rise(first, last, np.array([0.5])) == approx(0.5, abs=0.01)


def test_usual_care_looks_like_a_real_clinic():
    usual, alone = ns.simulate(policies=["usual-care", "clinician"]).clinic.rows(named=True)
    assert usual["self_detected_share"] <= 0.23 and usual["over_1mm_share"] <= 0.08
    assert (
        4 <= usual["excisions_per_melanoma"] <= 14
        and 5.85 <= alone["excisions_per_melanoma"] <= 9.6
    )


def test_the_built_in_scenario_still_gives_barcelonas_figures():
    """It fails if the model changes and is not calibrated again."""
    found = ns.simulate(
        CALIBRATION / "cohorts/barcelona.toml", "usual-care", patients=15_000
    ).clinic
    recorded = pl.read_csv(CALIBRATION.parent / "analysis/simulation/built_in_fit.csv")
    recorded = recorded.filter(cohort="barcelona")
    for figure, low, high in recorded.select("figure", "low", "high").iter_rows():
        assert figure == "score_rise_sd" or low <= found[figure][0] <= high, figure


def test_a_file_must_state_the_length_and_leave_fitted_settings_free(tmp_path):
    (tmp_path / "a.toml").write_text("[cohort]\npatients = 300\n[melanoma]\nrate = 0.1")
    (tmp_path / "t.csv").write_text("cohort,figure,value\na.toml,in_situ_share,0.5")
    with pytest.raises(ns.InputError, match="Give --patients and --years"):
        ns.calibrate(tmp_path / "t.csv")
    with pytest.raises(ns.InputError, match=r"a\.toml sets melanoma\.rate"):
        ns.calibrate(tmp_path / "t.csv", years=3)


def test_an_edited_mean_cannot_part_the_base_case_from_its_draws():
    edited = {"distribution": "posterior", "file": "built-in", "column": "melanoma.rate"}
    with pytest.raises(ns.InputError, match="give it a plain value"):
        ns.economics(draws=4, patients=5, settings={"melanoma.rate": edited | {"mean": 0.08}})
