import numpy as np
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.cohorts.model import Population, World
from nevisim.cohorts.model.life_tables import read_life_table
from nevisim.cohorts.model.mortality import age_at_death, built_in_life_table
from nevisim.cohorts.model.survival import (
    Stage,
    cumulative_hazard,
    milestones,
    stage_thickness,
    years_to_death,
)
from nevisim.cohorts.randomness import NORMALS, Stream, branch, keys, normal_index, uniform
from nevisim.cohorts.scenario.scenario import Stages, Survival

EVEN = (np.arange(100_000) + 0.5) / 100_000


def people(count, seed=0, **sections):
    return Population(World.of(ns.read_scenario(sections)), np.arange(count), seed)


def test_the_hash_is_splitmix64():
    """Its published first outputs from the state 1234567."""
    outputs = branch(np.array([1234567], np.uint64), np.arange(3))
    assert outputs.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_random_numbers_are_even_and_unrelated():
    lesions = branch(branch(keys(0, Stream.SCORE, np.arange(2000))[:, None], 365), np.arange(100))
    later = branch(branch(keys(0, Stream.SCORE, np.arange(2000))[:, None], 366), np.arange(100))
    first, second = NORMALS[normal_index(lesions)], NORMALS[normal_index(later)]
    assert (first.mean(), first.std()) == pytest.approx((0, 1), abs=0.01)
    for one, other in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.01
    assert uniform(np.array([0, 2**64 - 1], np.uint64)).tolist() == [2**-53, 1 - 2**-53]


def test_two_seeds_have_no_patient_in_common():
    first, second = (keys(seed, Stream.PATIENT, np.arange(200_000)) for seed in (1, 2))
    assert not np.intersect1d(first, second).size


def test_the_mean_rate_is_the_one_set():
    cohort = people(
        200_000,
        melanoma={
            "rate": 0.05,
            "risk_doubling_years": 1e6,
            "never_invades_share": 0.3,
            "years_unchecked": 0,
        },
    )
    onsets = (cohort.melanomas.onset > 0).sum()
    assert onsets / (cohort.end.sum() / 365) == pytest.approx(0.05, rel=0.03)
    assert cohort.nevi.mean() == pytest.approx(150, rel=0.01)
    assert cohort.melanomas.in_nevus.mean() == pytest.approx(0.54, abs=0.01)
    assert np.isinf(cohort.melanomas.invasion).mean() == pytest.approx(0.3, abs=0.01)


def test_self_detection_follows_its_hazard():
    settings = {"never_invades_share": 0, "in_situ_months": 0, "fast_share": 0, "slow_spread": 0}
    settings |= {"self_detection_in_situ": 0.05, "self_detection_per_mm": 0.5, "rate": 0.1}
    settings |= {"first_thickness_mm": 0.2, "years_unchecked": 0}
    no_symptoms = dict.fromkeys(["ulceration_mm", "nodal_mm", "distant_mm"], 1e6)
    melanomas = people(50_000, melanoma=settings, stages=no_symptoms).melanomas
    years = (melanomas.self_detection - melanomas.onset) / 365
    growth = 12 * ns.read_scenario().melanoma.slow_growth
    exposure = 0.05 * 3 + 0.5 * (0.2 * 3 + growth * 3**2 / 2)
    assert (years > 3).mean() == pytest.approx(np.exp(-exposure), abs=0.01)


def test_a_lesions_position_does_not_give_it_away():
    cohort = people(3000, melanoma={"rate": 0.3}, cohort={"new_nevi": 0.1})
    lesions, melanomas = cohort.lesions, cohort.melanomas
    rising = np.diff(lesions.appears) >= 0
    assert np.delete(rising, lesions.bounds[1:-1] - 1).all()
    assert (lesions.appears[lesions.of_melanoma] <= np.ceil(melanomas.onset).clip(0)).all()
    assert len(set(lesions.of_melanoma)) == len(melanomas)
    position = lesions.of_melanoma - lesions.bounds[melanomas.patient]
    share = (position + 0.5) / cohort.nevi[melanomas.patient]
    assert share[share < 1].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("thickness", "ulcer", "nodal", "stage"),
    [
        (1.0, 0.5, 9, Stage.IA),
        (1.04, 9, 9, Stage.IA),  # rounds to 1.0
        (1.05, 9, 9, Stage.IB),
        (2.04, 9, 9, Stage.IB),
        (2.05, 9, 9, Stage.IIA),
        (2.04, 0.5, 9, Stage.IIA),
        (4.04, 9, 9, Stage.IIA),
        (4.04, 0.5, 9, Stage.IIB),
        (4.05, 0.5, 9, Stage.IIC),
        (1.5, 9, 9, Stage.IB),
        (1.5, 1.2, 9, Stage.IIA),
        (3, 9, 9, Stage.IIA),
        (3, 1.2, 9, Stage.IIB),
        (5, 9, 9, Stage.IIB),
        (5, 4.5, 9, Stage.IIC),
        (0.9, 9, 0.8, Stage.III),
        (30, 9, 9, Stage.IV),
    ],
)
def test_ajcc_stages(thickness, ulcer, nodal, stage):
    medians = Stages(ulceration_mm=ulcer, nodal_mm=nodal)
    assert (stage_thickness(*milestones(medians, np.full((3, 1), 0.5))) < thickness).sum() == stage


def test_survival_matches_the_table_and_its_tail():
    years = years_to_death(Survival(), EVEN)
    assert (years > 10).mean(axis=0) == pytest.approx(Survival().ten_year, abs=1e-4)
    # After year 10 the hazard halves every 5 years, which adds 5 / ln 2 years of it in all.
    assert np.isinf(years[:, Stage.III]).mean() == pytest.approx(
        0.69 ** (1 + 0.5 / np.log(2)), abs=1e-4
    )
    at_17 = cumulative_hazard(Survival(), np.arange(8), np.full(8, 17.0))
    assert (years > 17).mean(axis=0) == pytest.approx(np.exp(-at_17), abs=1e-4)


@given(st.integers(0, 1000))
def test_an_earlier_stage_never_kills_sooner(seed):
    melanomas = people(100, seed, melanoma={"rate": 0.3}).melanomas
    assert (melanomas.death_days[:, :-1] >= melanomas.death_days[:, 1:]).all()
    assert (melanomas.stage_days[:, :-1] <= melanomas.stage_days[:, 1:]).all()


def test_a_flat_life_table_gives_geometric_survival():
    ages = age_at_death(np.full((2, 120), [[0.1], [0.2]]), np.full(100_000, 40.5), EVEN < 2, EVEN)
    assert (ages > 43.5).mean() == pytest.approx(0.8**3, abs=1e-4)


@pytest.mark.parametrize("age", [30, 50, 70])
def test_the_built_in_curve_is_close_to_its_life_table(data, age):
    real = read_life_table(*sorted((data / "life-table").glob("*.csv")))
    for male in False, True:
        lives = [
            age_at_death(table, np.full(len(EVEN), age), np.full(len(EVEN), male), EVEN).mean()
            for table in (real, built_in_life_table())
        ]
        assert lives[0] == pytest.approx(lives[1], abs=0.6)
