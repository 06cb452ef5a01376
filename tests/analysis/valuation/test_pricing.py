from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

from nevisim.analysis.valuation.history import PROFILE, History, Service
from nevisim.analysis.valuation.pricing import ITEMS, price, yearly_costs
from nevisim.cohorts.model.survival import Stage
from nevisim.cohorts.scenario.prices import Economics
from nevisim.cohorts.scenario.scenario import Survival

YEAR = 365
VISIT, RECALL, EXCISION = Service
ROUND = {
    "visit_cost": 100,
    "photography_cost": 0,
    "recall_cost": 50,
    "ai_fee": 10,
    "excision_cost": 200,
    "pathology_cost": 100,
    "in_situ_cost": 600,
    "stage_i_ii_cost": 2000,
    "stage_iii_cost": 40_000,
    "stage_iv_cost": 90_000,
    "follow_up_cost": 300,
    "advanced_cost": 100_000,
}


def patient(years, services=(), melanomas=()):
    """Services are (day, kind); melanomas are (year found, stage, year its risk starts)."""
    day, service = np.array(services, int).reshape(-1, 2).T
    found, stage, clock = np.array(melanomas, float).reshape(-1, 3).T
    stage = stage.astype(int)
    return History(
        np.array([years * YEAR]),
        0 * day,
        day,
        service,
        0 * stage,
        found * YEAR,
        stage,
        clock * YEAR,
    )


def priced(history, cost_rate=0.0, effect_rate=None, **prices):
    rates = {"cost_discount_rate": cost_rate}
    rates["effect_discount_rate"] = cost_rate if effect_rate is None else effect_rate
    return price(history, Economics(**ROUND | rates | prices), Survival())


@pytest.mark.parametrize("interval", [7, 91, 365])
def test_a_payment_is_discounted_from_its_own_day(interval):
    services = [(day, VISIT) for day in range(0, 1000, interval)] + [(182, EXCISION)]
    rate = 1.03 ** (365 / 365.25) - 1  # the known answer is for 3% in 365.25 days
    values = priced(patient(5, services), rate, excision_cost=900, visit_cost=0, ai_fee=0)
    assert values.cost == approx([985.38], abs=0.005)


@pytest.mark.parametrize(("rate", "qalys"), [(0.03, 8.6575), (0, 10)])
def test_ten_years_in_full_health(rate, qalys):
    assert priced(patient(10), 0.5, rate).qalys == approx([qalys], abs=5e-5)
    assert priced(patient(40), 0.5, rate, time_horizon_years=10).qalys == approx([qalys], abs=5e-5)


@pytest.mark.parametrize(("cost_rate", "effect_rate"), [(0, 0), (0.05, 0.03)])
def test_one_patient_by_hand(cost_rate, effect_rate):
    """Seen on day 0, recalled on day 91, a stage IIA melanoma out at year 1, seen on day 1,460.

    They would have found it at year 2, and they die of something else at year 12.
    """
    services = [(0, VISIT), (91, RECALL), (365, EXCISION), (1460, VISIT)]
    values = priced(patient(12, services, [(1, Stage.IIA, 2)]), cost_rate, effect_rate)
    hazard = -log(0.88) / 10

    def lived(start, stop, rate):
        """Discounted years alive, in a stretch that is wholly before or after year 2."""
        at_risk = hazard if start >= 2 else 0
        decay = log(1 + rate) + at_risk
        years = (1 - exp(-decay * (stop - start))) / decay if decay else stop - start
        return years * (1 + rate) ** -start * exp(-at_risk * (start - 2))

    c, e = 1 / (1 + cost_rate), 1 / (1 + effect_rate)
    second_visit = exp(-2 * hazard) * c**4
    costs = {
        "visits": 100 * (1 + second_visit),
        "photographs": 0,
        "recalls": 50 * c ** (91 / YEAR),
        "ai": 10 * (1 + second_visit + c ** (91 / YEAR)),
        "ai_setup": 0,
        "ai_licence": 0,
        "excisions": 300 * c ** (365 / YEAR),
        "treatment": 2000 * c,
        "follow_up": 300 * lived(2, 6, cost_rate),
        "advanced_disease": 100_000 * hazard * lived(2, 12, cost_rate),
    }
    stretches = {(0, 1): 1, (1, 1.25): 0.77, (1.25, 2): 0.85, (2, 6): 0.97, (6, 12): 1}
    qalys = sum(utility * lived(*years, effect_rate) for years, utility in stretches.items())
    qalys -= hazard * (0.21 * lived(2, 6, effect_rate) + 0.24 * lived(6, 12, effect_rate))
    qalys -= 0.0002 * e ** (91 / YEAR) + 0.001 * e ** (365 / YEAR)

    assert dict(zip(ITEMS, values.items[:, 0], strict=True)) == approx(costs)
    assert values.qalys == approx([qalys])
    assert values.melanoma_deaths == approx([0.12])


def day_by_day(years, melanomas, rate, age=None):
    """A plain reference for treatment, follow-up, advanced disease and QALYs."""
    step = 1 / 400
    time = np.arange(step / 2, years, step)
    hazard, utility, followed = 0 * time, 0 * time + 1, time < 0
    for found, stage, clock in melanomas:
        late = 0.5 ** ((time - clock - 10).clip(0) / 5)
        hazard += -log(Survival().ten_year[stage]) / 10 * (time > clock) * late
        since = time - found
        own = np.select([since < 0.25, since < 1], [0.77, 0.85], 0.97)
        own = {0: 0.97, 6: 0.77, 7: 0.76}.get(stage, own)
        utility = np.minimum(utility, np.where((since > 0) & (since < (5 if stage else 1)), own, 1))
        followed |= (stage > 0) & (since > 1) & (since < 5)
    alive = np.exp(-(hazard.cumsum() - hazard / 2) * step) * (1 + rate) ** -time
    treatment = sum(
        {0: 600, 6: 40_000, 7: 90_000}.get(stage, 2000) * np.interp(found, time, alive)
        for found, stage, _ in melanomas
        if found < years
    )
    norm = 1 if age is None else 0.9720692 - 0.0002587 * (age + time) - 3.32e-5 * (age + time) ** 2
    qalys = (norm * alive * (utility - hazard * (utility - 0.76))).sum() * step
    return treatment, 300 * (alive @ followed) * step, 1e5 * (alive @ hazard) * step, qalys


MELANOMA = st.tuples(st.integers(1, 15), st.integers(0, 7), st.integers(0, 8))
LIFE = st.tuples(st.integers(1, 90), st.lists(MELANOMA, max_size=4))


@given(st.lists(LIFE, min_size=1, max_size=3), st.sampled_from([0, 0.05]))
def test_any_lives_agree_with_a_sum_over_days(lives, rate):
    lives = [(years, [(f, s, f + lead) for f, s, lead in own]) for years, own in lives]
    values = priced(History.joined([patient(years, (), own) for years, own in lives]), rate)
    for at, life in enumerate(lives):
        found = (*values.items[-3:, at], values.qalys[at])
        assert found == approx(day_by_day(*life, rate), rel=2e-4, abs=1e-6)


@given(LIFE, st.sampled_from([0, 0.035]), st.integers(18, 40))
def test_utility_that_falls_with_age_agrees_with_a_sum_over_days(life, rate, age):
    years, own = life[0], [(f, s, f + lead) for f, s, lead in life[1]]
    man = replace(patient(years, (), own), profiles=np.array([(age, True, 50, 0)], PROFILE))
    ageing, level = priced(man, rate, utility_by_age="uk-norms"), priced(man, rate)
    assert ageing.qalys == approx([day_by_day(years, own, rate, age)[-1]], rel=2e-4)
    assert (ageing.cost, ageing.life_years) == (level.cost, level.life_years)


def test_a_woman_of_sixty_has_the_published_utility():
    woman = replace(patient(1 / 365), profiles=np.array([(60, False, 50, 0)], PROFILE))
    assert 365 * priced(woman, utility_by_age="uk-norms").qalys == approx([0.8158], abs=5e-5)


@pytest.mark.parametrize(("horizon", "licences"), [(None, 3), (2, 2)])
def test_the_clinics_patients_share_the_set_up_and_each_years_licence(horizon, licences):
    history = replace(History.joined([patient(1), patient(50)]), horizon=3 * YEAR)
    fixed = {"ai_setup_cost": 9000, "ai_licence_cost": 1800, "budget_population": 900}
    values = priced(history, 0.05, time_horizon_years=horizon, **fixed)
    assert values.cost == approx([10 + 2 * sum(1.05**-year for year in range(licences))] * 2)


def test_finding_a_melanoma_earlier_at_the_same_stage_adds_no_life():
    early, late = (priced(patient(40, (), [(year, Stage.IB, 6)])) for year in (1, 6))
    assert early.life_years == approx(late.life_years)


def test_the_budget_adds_up_to_the_undiscounted_cost():
    services = [(day, VISIT) for day in range(0, 3650, 365)]
    history = History.joined([patient(14, services, [(2.5, Stage.III, 3)]), patient(14, services)])
    budget = yearly_costs(history, Economics(**ROUND), Survival(), 15).sum(axis=1) / 2
    assert budget.sum(axis=1) == approx(priced(history).items.mean(axis=1))
    assert budget[0, :3] == approx([100, 100, 100])
    assert np.flatnonzero(budget[ITEMS.index("treatment")]).tolist() == [2]


@pytest.mark.parametrize("years", [1, 4, 5, 9])
def test_a_horizon_of_whole_years_holds_that_many_yearly_visits(years):
    history = patient(30, [(day, VISIT) for day in range(0, 3650, 365)])
    values = priced(history, ai_fee=0, time_horizon_years=years)
    assert values.cost == approx([100 * years])
    assert values.life_years == approx([years])
