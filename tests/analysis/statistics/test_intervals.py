import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.stats import binomtest, chi2, quantile_test, ttest_1samp

import nevisim as ns
from nevisim.analysis.exploration.api import Exploration
from nevisim.analysis.simulation.thickness import thickness_statistic
from nevisim.analysis.statistics.comparison import Comparison
from nevisim.analysis.statistics.measures import MeanShare, Ratio, Share
from nevisim.analysis.statistics.noise import estimate
from nevisim.simulator.generated.groups import Group

RULE = "change:excise=0.5,monitor=0.1"
BOTH = {"none": "no-surveillance", "rule": RULE}
WAIT = "mean_excision_wait_days"
FREE = {"cohort.patients": 300, "cohort.mean_lesions": 10, "melanoma.rate": 0.1}
QUEUE = FREE | {"clinic.excisions_per_day": 0.05, "cohort.replications": 10}


def one_lesion_each(caught, missed, benign=50):
    scores = [0.9] * caught + [0.1] * (missed + benign)
    target = [1] * (caught + missed) + [0] * benign
    cohort = pl.DataFrame({"score": scores, "target": target}).with_row_index("lesion_id")
    return ns.replay(cohort, ["naive", "excise-all"])


def clinics_followed(monkeypatch):
    """The first patient of each clinic that is opened from now on."""
    firsts, usual = set(), Group.open

    def noted(group, *arguments, **options):
        firsts.add(int(group.population.number[0]))
        return usual(group, *arguments, **options)

    monkeypatch.setattr(Group, "open", noted)
    return firsts


@pytest.mark.parametrize(("caught", "missed"), [(3, 0), (0, 5), (9, 1), (1, 0), (60, 40)])
def test_a_share_of_independent_cases_has_the_exact_interval(caught, missed):
    found = one_lesion_each(caught, missed).comparison.interval("naive", "sensitivity")
    assert found[1:] == approx(tuple(binomtest(caught, caught + missed).proportion_ci()))


def test_few_events_have_about_the_exact_poisson_interval():
    comparison = one_lesion_each(5, 0, benign=3000).comparison
    assert comparison.interval("naive", "melanomas_missed") == approx((0, 0, 3.689), abs=1e-3)
    exact = chi2.ppf(0.025, 10) / 2, chi2.ppf(0.975, 12) / 2
    assert comparison.interval("naive", "melanomas_caught")[1:] == approx(exact, rel=0.04)


def test_three_discordant_melanomas_are_no_proof():
    result = one_lesion_each(7, 3)
    gap, low, _ = result.comparison.difference("excise-all", "naive", "melanomas_caught")
    assert gap == 3 and low < 0  # the sign test gives p = 0.25
    assert result.comparison.difference("excise-all", "naive", "reward")[1:] == (None, None)
    assert "too few to say" in result.findings()[-1]


def test_a_total_that_every_patient_shares_has_no_spread_however_they_are_grouped():
    comparison = one_lesion_each(5, 5, benign=6000).comparison
    assert comparison.interval("naive", "lesions") == (6010, None, None)


@pytest.mark.parametrize("count", [5, 6, 17, 100])
def test_the_median_has_the_sign_tests_interval(count):
    thickness = np.random.default_rng(count).permutation(count) / 10 + 0.1
    sums = {"a": {"patients": np.ones(count, int)}}
    rows = pl.DataFrame({"thickness_mm": thickness, "patient": range(count)})
    comparison = Comparison(sums, {"median": thickness_statistic({"a": rows}, sums, count)})
    ends = np.array(comparison.interval("a", "median")[1:], float)
    assert ends == approx(np.array(quantile_test(thickness).confidence_interval()), nan_ok=True)


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=50, unique=True))
def test_a_mean_has_at_least_students_interval_and_mirrors(values):
    values = np.array(values, float)
    found, (low, high) = estimate(values), ttest_1samp(values, 0).confidence_interval()
    assert found.low <= low and high <= found.high
    assert estimate(-values).low == approx(-found.high)


@given(st.integers(0, 10**6), st.integers(1, 14), st.sampled_from([0, 0.5, 0.9, 1]))
def test_any_tiny_cohort_has_an_interval_around_its_value_or_none(seed, patients, chance):
    random, groups = np.random.default_rng(seed), {}
    cases = dict(zip(("melanomas", "others"), random.poisson(1.5, (2, patients)), strict=True))
    for policy in "ab":
        right = {f"{name}_caught": random.binomial(n, chance) for name, n in cases.items()}
        groups[policy] = {"patients": np.ones(patients, int), **cases, **right}
    shares = {name + "_share": Share(f"{name}_caught", name) for name in cases}
    more = {"mean": MeanShare(list(shares.values())), "ratio": Ratio("others", "melanomas_caught")}
    comparison = Comparison(groups, shares | more)
    for frame in (comparison.intervals, comparison.differences):
        value, low, high = frame.drop_nulls()[:, -3:].to_numpy().T
        assert np.isfinite(high - low).all() and (low <= value).all() and (value <= high).all()
        assert frame["low"].count() == frame["high"].count()


def test_mean_recall_is_uncertain_even_if_every_answer_is_right():
    cases = {"a": np.tile([1, 0], 7), "b": np.tile([0, 1], 7), "patients": np.ones(14, int)}
    comparison = Comparison({"p": cases}, {"mean": MeanShare([Share("a", "a"), Share("b", "b")])})
    margin = 1 - 0.025 ** (1 / 7)  # of 7 right in 7
    assert comparison.interval("p", "mean") == approx((1, 1 - margin / 2**0.5, 1))


def test_strategies_that_rarely_differ_allow_for_a_case_that_was_not_seen():
    policies = {"none": "no-surveillance", "idle": "dismiss-all", "dear": "dismiss-all"}
    policies["dear"] = {"policy": "dismiss-all", "economics.visit_cost": 200}
    base = ns.economics(policies=policies, settings=FREE).base
    unseen, priced = (base.gap("dear", other, "cost") for other in ("none", "idle"))
    assert unseen.high - unseen.value > 3 * 10_000 / 300  # three costly melanomas in the cohort
    assert priced.high - priced.value < 3 * priced.error  # the same events leave nothing to chance


def test_with_queues_intervals_cover_the_mean_wait():
    settings = {"cohort.mean_lesions": 30, "clinic.excisions_per_day": 0.12}
    settings |= {"cohort.patients": 2000, "cohort.replications": 10}
    rule = "threshold:excise=0.3"
    runs = [ns.simulate(policies=rule, settings=settings, seed=seed) for seed in range(5)]
    waits = pl.concat(run.intervals.filter(measure=WAIT) for run in runs)
    mean = waits["value"].mean()
    assert len(waits.filter(pl.col("low") < mean, mean < pl.col("high"))) >= 4
    clinics = pl.concat(run.replications for run in runs)[WAIT]  # five alone fix no spread
    assert (waits["high"] - waits["value"]).mean() < 3 * clinics.std()


def test_replications_leave_the_first_clinic_as_it_was():
    many, one = (
        ns.simulate(policies=BOTH, settings=QUEUE | {"cohort.replications": n}) for n in (10, 1)
    )
    assert_frame_equal(many.summary, one.summary)
    waits = many.files()["replications.csv"].filter(policy="rule")[WAIT]
    value, _, high = many.comparison.interval("rule", WAIT)
    assert waits.n_unique() == 10 and high - value == approx(2.2622 * waits.std(), rel=1e-4)
    assert one.intervals["low"].count() == one.differences["low"].count() == 0
    assert any("cohort.replications" in note for note in one.notes())


def test_replications_give_no_interval_to_a_figure_that_rests_on_a_few_deaths():
    settings = QUEUE | {"cohort.patients": 100}
    queued = ns.simulate(policies=BOTH, settings=settings)
    years = queued.replications.pivot("policy", index="replication", values="patient_years")
    assert (years["rule"] - years["none"]).std() > 0
    assert queued.comparison.difference("rule", "none", "patient_years")[1:] == (None, None)
    assert None not in queued.comparison.difference("rule", "none", "melanomas_caught")


def test_the_explorer_replicates_only_when_asked_for_intervals(monkeypatch):
    firsts = clinics_followed(monkeypatch)
    result = Exploration(policy=RULE, settings=QUEUE).base.result
    assert firsts == {0}
    expected = ns.simulate(policies=RULE, settings=QUEUE).intervals
    assert_frame_equal(result.intervals, expected)


@pytest.fixture(scope="module")
def priced():
    return ns.economics(policies=BOTH, settings=QUEUE)


def test_monte_carlo_errors_are_the_spread_between_clinics(priced, tmp_path):
    clinics = (
        np.subtract(*(priced.base.by_patient(name)["net_benefit"] for name in ("rule", "none")))
        .reshape(10, 300)
        .mean(axis=1)
    )
    row = priced.increments.filter(measure="net_benefit").row(0, named=True)
    expected = clinics.mean(), clinics.std(ddof=1) / 10**0.5
    assert (row["value"], row["standard_error"]) == approx(expected)
    assert priced.monte_carlo["monte_carlo_error"][0] == approx(expected[1])
    alone = ns.economics(policies=BOTH, settings=QUEUE | {"cohort.replications": 1})
    assert alone.increments["value"][2] == approx(clinics[0])
    spent = (run.budget.filter(strategy="rule")["cost"].sum() for run in (priced, alone))
    assert next(spent) == approx(next(spent), rel=0.2)
    ns.save(priced, tmp_path)
    again = ns.economics(from_run=tmp_path)
    assert_frame_equal(again.increments, priced.increments)
    assert_frame_equal(again.budget, priced.budget)


def test_a_run_with_queues_that_was_stored_without_replications_opens(tmp_path):
    stored = ns.economics(policies=BOTH, settings=QUEUE | {"cohort.replications": 1})
    index = json.loads(stored.files()["ledger.json"])
    del index["replications"], index["scenario"]["cohort"]["replications"]
    ns.save(stored, tmp_path)
    (tmp_path / "ledger.json").write_text(json.dumps(index))
    again = ns.economics(from_run=tmp_path)
    assert_frame_equal(again.cea, stored.cea)
    assert again.increments["standard_error"].count() == again.budget["low"].count() == 0
    assert "queues tie patients together" in again.basis()[0]


def test_a_what_if_and_a_sweep_that_bring_queues_are_replicated(priced):
    free, capacity = FREE | {"cohort.replications": 10}, "clinic.excisions_per_day"
    both = ns.economics(policies=BOTH, settings=free, what_if={capacity: 0.05})
    assert_frame_equal(both.what_if.increments, priced.increments)
    before, after = (side.base.by_patient("rule")["cost"] for side in (both.first, both.what_if))
    clinics = (after - before).reshape(10, -1).mean(axis=1)
    change = both.differences.filter(strategy="rule", measure="cost")
    assert change["standard_error"][0] == approx(clinics.std(ddof=1) / 10**0.5)
    swept = ns.sweep(policies=BOTH, settings=free, vary={capacity: [0.05, 1]})
    assert swept.tornado["at_low_se"][0] == approx(priced.increments["standard_error"][2])


def test_a_sweep_over_tables_takes_its_errors_from_replications():
    table = ns.read_rewards().to_frame().with_columns(per_visit=-0.1)  # or they cannot be ranked
    options = {"policies": BOTH, "settings": QUEUE, "rewards": table}
    swept = ns.sweep(**options, vary={"melanoma.dismiss": [-10, -20]})
    clinics = ns.simulate(**options).replications
    gaps = clinics.filter(policy="rule")["reward"] - clinics.filter(policy="none")["reward"]
    found = swept.summary.filter(pl.col("behind_best") > 0)["behind_best_se"]
    assert any(error == approx(gaps.std()) for error in found)


@pytest.mark.parametrize("patients", [1, 12])
def test_withheld_intervals_are_worded_and_drawn(patients):
    options = {"policies": BOTH, "patients": patients, "settings": {"cohort.mean_lesions": 10}}
    both = ns.economics(**options, what_if={"economics.visit_cost": 50})
    assert both.differences["low"].count() == both.first.increments["low"].count() == 0
    drawn = ns.economics(**options, draws=3)
    swept = ns.sweep(**options, vary={"economics.visit_cost": [50, 90]})
    for result in (ns.simulate(**options), both, drawn, swept):
        cells = [str(row) for view in result.views()[:6] for row in view.frame.rows()]
        words = " ".join([*result.findings(), *result.notes(), *cells])
        assert "nan" not in words.split() and "(nan" not in words and "None" not in words
    for name in ("what_if", "plane", "budget"):
        assert both.plot(name).axes[0].get_title("right") == ""
