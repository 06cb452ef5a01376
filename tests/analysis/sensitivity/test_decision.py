"""What a sweep over settings says of the choice among all the strategies."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.analysis.sensitivity.decision import telling_points, tornado_table
from nevisim.analysis.sensitivity.points import ranges_by_key

SMALL = {"patients": 400, "settings": {"cohort.mean_lesions": 10, "melanoma.rate": 0.05}}
RULE = "threshold:excise=0.2"
# The two rules make the same visits, so no price of a visit comes between them.
THREE = {
    "rule": RULE,
    "dearer": {"policy": RULE, "economics.ai_fee": 60},
    "none": "no-surveillance",
}
PRICES = {
    "economics.stage_iv_cost": [0, 300_000],
    "strategies.dearer.economics.ai_fee": [40, 5000],
    "economics.visit_cost": [50, 20_000],
}


@pytest.fixture(scope="module")
def three():
    return ns.sweep(None, THREE, vary=PRICES, **SMALL)


def test_a_setting_that_lets_the_third_strategy_win_ranks_first(three):
    assert three.base.sort("behind_best")["strategy"].to_list() == list(THREE)
    top = three.tornado.row(0, named=True)
    assert (top["setting"], top["rival"]) == ("economics.visit_cost", "none")
    assert three.tornado["changes_best"].to_list() == [True, False, False]
    dear = SMALL | {"settings": SMALL["settings"] | {"economics.visit_cost": 20_000}}
    pair = {name: THREE[name] for name in ("none", "rule")}
    expected = ns.economics(None, pair, **dear).increments.filter(measure="net_benefit")
    found = [top[f"at_high{end}"] for end in ("", "_low", "_high")]
    assert found == pytest.approx(expected["value", "low", "high"].row(0))
    assert three.findings()[0] == (
        "1 of the 3 settings changes the best strategy from rule: "
        "to none with economics.visit_cost at 20,000."
    )


def swept(**leads):
    """Rows for two strategies, from the lead of `a` and its margin at each setting's two ends."""
    rows = []
    for setting, ends in leads.items():
        for value, (lead, margin) in enumerate(ends):
            for name, rival, own in ("a", "b", lead), ("b", "a", -lead):
                rows.append(
                    {"setting": setting, "value": value, "strategy": name, "rival": rival}
                    | {"best": own > 0, "lead": own, "lead_se": margin / 2}
                    | {"lead_low": own - margin, "lead_high": own + margin}
                )
    return pl.DataFrame(rows)


@pytest.mark.parametrize("followed", "ab")
def test_clear_changes_come_first_and_harmless_swings_last(followed):
    rows = swept(
        idle=[(10, 1), (10, 1)],
        safe=[(20, 1), (900, 1)],
        near=[(2, 5), (12, 1)],
        noisy=[(-50, 80), (30, 1)],
        clear=[(11, 1), (-5, 1)],
    )
    table = tornado_table(rows, swept(base=[(10, 1)]), followed)
    assert table["setting", "changes_best", "beyond_error", "least_lead"].rows() == [
        ("clear", True, True, -5),
        ("noisy", True, False, -50),
        ("near", False, False, 2),
        ("safe", False, True, 20),
        ("idle", False, True, 10),
    ]


def test_a_change_within_monte_carlo_error_is_not_claimed():
    few = SMALL | {"patients": 30}  # too few for any error to be measured
    findings = ns.sweep(None, THREE, vary=PRICES, **few).findings()
    assert findings[0].startswith("At no value tried is another strategy clearly better")
    assert "no more than Monte Carlo error" in findings[1]
    assert "economics.visit_cost" in findings[1]


def test_equal_strategies_are_said_to_tie():
    result = ns.sweep(None, {"a": RULE, "b": RULE}, vary="economics.visit_cost=1,2", **SMALL)
    words = " ".join(result.findings())
    assert "a and b tie" in words and "a tie between a and b at 2" in words


def test_perfect_is_never_the_best_nor_a_rival(three):
    result = ns.sweep(None, THREE | {"perfect": "perfect"}, vary=PRICES, **SMALL)
    assert result.base.filter(strategy="perfect")["behind_best"].item() < 0
    assert result.tornado.equals(three.tornado) and result.basis()[0] == three.basis()[0]
    assert "sets aside perfect" in result.findings()[-1]


def test_outcomes_are_those_of_a_simulation_in_which_no_melanoma_kills():
    exact = {"pathology.overcall": 0, "pathology.undercall": 0}
    exact |= {f"survival.{stage}": 1 for stage in ("ia", "ib", "iia", "iib", "iic", "iii", "iv")}
    options = SMALL | {"settings": SMALL["settings"] | exact}
    key, pair = "clinic.routine_interval_days", [RULE, "no-surveillance"]
    row = ns.sweep(None, pair, vary={key: [183, 365]}, **options).summary.row(0, named=True)
    options["settings"] |= {key: 183}
    simulated = ns.simulate(None, [RULE], **options)
    stages = simulated.stages.select("stage", "melanomas")
    count = {name: row[f"{name}_per_1000"] * 0.4 for name in ("melanomas", "in_situ")}
    assert count["melanomas"] == pytest.approx(stages["melanomas"].sum())
    assert count["in_situ"] == pytest.approx(stages["melanomas"][0])
    assert row["stage_ii_or_later_per_1000"] * 0.4 == pytest.approx(stages["melanomas"][3:].sum())
    tallies = simulated.summary.row(0, named=True)
    assert row["benign_excisions_per_1000"] * 0.4 == pytest.approx(tallies["benign_excised"])
    assert row["melanoma_deaths_per_1000"] == 0


def cut(seen, at=0.5):
    return np.where(seen.score >= at, ns.Action.EXCISE, ns.Action.DISMISS)


@pytest.mark.parametrize(
    ("policy", "option", "at_a_tenth"),
    [
        (RULE, "excise", "threshold:excise=0.1"),
        (cut, "at", "threshold:excise=0.1"),
        (f"usual-care:advice={RULE}", "excise", "usual-care:advice=threshold:excise=0.1"),
    ],
)
def test_an_option_gives_what_the_policy_with_that_option_gives(policy, option, at_a_tenth):
    name = policy if isinstance(policy, str) else "mine"
    vary = f"strategies.{name}.policy.{option}=10%,30%"
    rows = ns.sweep(None, {"none": "no-surveillance", name: policy}, vary=vary, **SMALL).summary
    low, high = rows.filter(strategy=name).to_dicts()
    expected = ns.economics(None, [at_a_tenth], **SMALL).cea["net_benefit"].item()
    assert (low["value"], low["net_benefit"]) == (0.1, pytest.approx(expected))
    assert low["benign_excisions_per_1000"] > high["benign_excisions_per_1000"]


def test_an_option_with_no_range_goes_around_its_value():
    policies = {"none": "no-surveillance", "mine": cut}
    result = ns.sweep(None, policies, vary="strategies.mine.policy.at", **SMALL | {"patients": 20})
    assert result.tornado["low", "high"].row(0) == (0.375, 0.625)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("strategies.rule.policy.excise=0.5:1.5", "from 0 to 1"),
        ("strategies.rule.policy.excize=0.1:0.2", "Did you mean 'excise'"),
        ("strategies.rul.policy.excise=0.1:0.2", "Did you mean 'rule'"),
        ("strategies.rule.policy.sensitivity", "needs a range"),
    ],
)
def test_a_bad_option_stops_before_any_work(vary, message):
    with pytest.raises(ns.InputError, match=message):
        ns.sweep(None, THREE, vary=vary, progress=lambda stage, done: pytest.fail(stage))


@pytest.mark.parametrize("given", ["7%:95%:2", "95 %, 0.07", ["7%", 0.95]])
def test_a_range_may_be_in_percentages(given):
    vary = {"economics.baseline_utility": given}
    result = ns.sweep(None, THREE, vary=vary, **SMALL | {"patients": 20})
    assert result.tornado["low", "high"].row(0) == (0.07, 0.95)


def test_some_of_a_scenarios_strategies_can_be_picked_by_name(three):
    own = {name: spec if name == "dearer" else {"policy": spec} for name, spec in THREE.items()}
    picked = ns.sweep({"strategies": own}, ["dearer", "none"], vary=PRICES, **SMALL)
    assert picked.base["net_benefit"].to_list() == three.base["net_benefit"][1:].to_list()


def test_a_strategys_name_may_hold_an_equals_sign():
    key = "strategies.usual-care@routine_interval_days=183.clinic.drop_out"
    assert ranges_by_key([key]) == {key: None}
    assert ranges_by_key([f"{key} = 0.1:0.2"]) == {key: "0.1:0.2"}


def test_every_setting_that_changes_the_choice_is_shown_and_the_rest_are_counted():
    ends = [(11, 1), (-5, 1)]
    leads = {f"idle{n}": [(10, 1)] * 2 for n in range(9)} | {f"flip{n}": ends for n in range(17)}
    result = ns.sweep(None, THREE, vary=PRICES, **SMALL | {"patients": 20})
    result.tornado = tornado_table(swept(**leads), swept(base=[(10, 1)]), "a")
    figure = result.plot("tornado")
    drawn = [label.get_text().split()[0] for label in figure.axes[0].get_yticklabels()]
    assert drawn == [f"flip{n}" for n in range(17)]
    assert "17 of 26" in " ".join(figure.get_suptitle().split())
    assert all(f"flip{n} at" in result.findings()[0] for n in range(17))


@given(st.lists(st.sampled_from("ab"), min_size=2, max_size=40), st.integers(2, 30))
def test_a_shortened_table_keeps_the_ends_and_the_changes(winners, most):
    kept = telling_points(pl.Series(winners), most).tolist()
    changes = [at for at in range(1, len(winners)) if winners[at] != winners[at - 1]]
    needed = {0, len(winners) - 1, *changes, *(at - 1 for at in changes)}
    assert kept == sorted(set(kept)) and len(kept) == min(most, len(winners))
    assert needed <= set(kept) if len(needed) <= most else set(kept) <= needed


@pytest.mark.parametrize(
    "options",
    [
        {"vary": "economics.visit_cost=50,20000"},
        {
            "vary": {"economics.visit_cost": [50, 2e4], "economics.ai_fee": [0, 9]},
            "method": "two-way",
        },
    ],
)
def test_figures_survive_long_names(options, long_names, check_figures):
    policies = dict(zip(long_names, ["no-surveillance", RULE, "naive", "dismiss-all"], strict=True))
    check_figures(ns.sweep(None, policies, **options, **SMALL | {"patients": 50}))
