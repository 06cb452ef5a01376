import numpy as np
import pytest

import nevisim as ns
from nevisim.analysis.interface.options import Options
from nevisim.analysis.study import economic_rewards
from nevisim.analysis.study.economic_rewards import net_benefits, table_for
from nevisim.analysis.study.study import Study
from nevisim.cohorts.model import Population, World
from nevisim.simulator.training.patients import TrainingSample

UNDISCOUNTED = {"economics.cost_discount_rate": 0, "economics.effect_discount_rate": 0}
SMALL = {"cohort.patients": 300, "cohort.years": 4, "cohort.mean_lesions": 5, "melanoma.rate": 0.1}


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(economic_rewards, "MELANOMAS", 2000)


@pytest.mark.parametrize(
    ("rate", "factor"), [(0, 1), (0.05, 0.79132)]
)  # (1 - 1.05^-10) / 10 ln 1.05
def test_services_by_hand(few, rate, factor):
    prices = {"economics.visit_cost": 100, "economics.in_situ_cost": 500, "clinic.photography": 0.5}
    table = table_for("economic", ns.read_scenario(prices | dict.fromkeys(UNDISCOUNTED, rate)))
    excision = 200 + 100 + 50_000 * 0.001 + 0.005 * (500 + 50_000 * 0.03)
    recall = 80 + 30 + 50_000 * 0.0002
    assert table.cells[0] / -factor == pytest.approx([0, 0, excision, 0, recall], rel=1e-5)
    assert table.per_visit / -factor == pytest.approx(100 + 25 + 30, rel=1e-5)


def test_a_melanoma_that_would_never_matter_is_best_missed(few):
    harmless = {
        "melanoma.never_invades_share": 1,
        "melanoma.self_detection_in_situ": 0,
        "pathology.undercall": 0,
        "economics.in_situ_cost": 700,
        "economics.willingness_to_pay": 0,
    }
    table = table_for("economic", ns.read_scenario(harmless | UNDISCOUNTED))
    assert table.cells[1, :4] == pytest.approx([0, 0, -(200 + 100 + 700), 0], abs=1e-6)


def test_differences_in_reward_are_near_those_in_net_benefit():
    scenario = {"cohort.patients": 30_000, "cohort.mean_lesions": 5, "melanoma.rate": 0.04}
    policies = ["threshold:excise=0.3", "threshold:excise=0.03"]
    table = table_for("economic", ns.read_scenario(scenario))
    reward = ns.simulate(scenario, policies, rewards=table).summary["reward"] / 30_000
    cea = ns.economics(scenario, policies).cea
    benefit = {row["strategy"]: 50_000 * row["effect"] - row["cost"] for row in cea.to_dicts()}
    gain = benefit[policies[1]] - benefit[policies[0]]
    assert gain > 300 and reward[1] - reward[0] == pytest.approx(gain, rel=0.25)


def test_tuning_for_net_benefit_follows_the_willingness_to_pay(monkeypatch):
    monkeypatch.setattr("nevisim.simulator.training.patients.MOST_PATIENTS", 1500)
    cut_offs = []
    for wtp in 0, 500_000:
        scenario = ns.read_scenario(SMALL | {"economics.willingness_to_pay": wtp})
        study = Study.prepare(scenario, {"rule": "threshold:monitor=never,objective=net-benefit"})
        cut_offs.append(study.option("strategies.rule.policy.excise"))
    assert cut_offs[0] > 1.5 * cut_offs[1]
    assert "rule: Tuned for net benefit on training patients." in study.notes


def test_a_priced_trial_gives_the_net_benefit_that_economics_does():
    policies, scenario = ["threshold:excise=0.3", "threshold:excise=0.03"], ns.read_scenario(SMALL)
    study = Study.prepare(scenario, policies)
    (group,) = study.over_groups(lambda group: group)
    sample = TrainingSample(group, np.ones(300), scenario.clinic)
    tried = [
        sample.trial(policy, study.rewards, worth=lambda r: net_benefits(scenario, r)).value
        for policy in study.policies.values()
    ]
    rows = {row["strategy"]: row for row in ns.economics(scenario, policies).cea.to_dicts()}
    priced = [50_000 * rows[name]["effect"] - rows[name]["cost"] for name in policies]
    assert np.diff(tried) == pytest.approx(np.diff(priced))


def test_a_run_records_the_name_only_of_its_own_table(few):
    scenario = ns.read_scenario(SMALL)
    own = Study.prepare(scenario, "naive", Options(rewards="economic"))
    lent = Study.prepare(ns.read_scenario(), "naive", Options(rewards=own.rewards))
    assert own.run("simulate").arguments["rewards"] == "economic"
    again = ns.read_rewards(lent.run("simulate").arguments["rewards"])
    assert (again.cells == own.rewards.cells).all() and again.per_visit == own.rewards.per_visit


def test_a_sweep_takes_it_and_a_replay_says_why_not(few):
    vary = {"benign.excise": [-500, -100]}
    swept = ns.sweep(ns.read_scenario(SMALL), "naive", vary=vary, rewards="economic")
    assert len(swept.summary) == 2
    with pytest.raises(ns.InputError, match="needs generated patients"):
        ns.replay(rewards="economic")
    with pytest.raises(ns.InputError, match="too few melanomas"):
        ns.simulate({"melanoma.rate": 0}, "naive", rewards="economic")


def test_a_sample_by_stakes_favours_them_and_its_weights_undo_that():
    world = World.of(ns.read_scenario({"cohort.mean_lesions": 5}))
    sample = TrainingSample.by_stakes(world, ns.read_rewards(), 0, lambda p: 1.0 * (p.age > 70))
    old = sample.group.population.age > 70
    share = (Population(world, np.arange(100_000), 0).age > 70).mean()
    assert old.mean() == pytest.approx((1 + share) / 2, abs=0.02)
    assert np.average(old, weights=sample.weight) == pytest.approx(share, abs=0.01)
