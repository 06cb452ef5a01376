from math import inf

import pytest

import nevisim as ns
from nevisim.cohorts.model import World
from nevisim.policies.rules.fixed import Change, DismissAll, Threshold
from nevisim.simulator.training.fitting import training_from
from nevisim.simulator.training.patients import TrainingSample


@pytest.mark.parametrize(
    "settings",
    [{}, {"cohort.years_established": 3}, {"clinic.routine_interval_days": 130}],
    ids=str,
)
def test_a_trial_on_a_shortlist_is_the_trial_on_every_lesion(settings, monkeypatch):
    scenario = ns.read_scenario({"cohort.mean_lesions": 40, "cohort.years": 5} | settings)
    table = ns.read_rewards().to_frame()
    # Dismissing a nevus earns something, so those that are left out must still be counted.
    rewards = ns.read_rewards(table.with_columns(table["dismiss"] + 0.25)).over_time()
    sample = TrainingSample.draw(World.of(scenario), rewards, 0, size=0.05)
    training, sizes = training_from(sample, "natural", "cpu", print), []
    plain = TrainingSample.trial

    def counting(self, *arguments):
        sizes.append(self.group.population.lesions.bounds[-1])
        return plain(self, *arguments)

    monkeypatch.setattr(TrainingSample, "trial", counting)
    rules = [Threshold(1e-4), Threshold(0.5, 0.1), Change(inf, 0.06, 0.1), Change(0.9, 0.3)]
    for rule in *rules, DismissAll():
        assert training.trial(rule) == plain(sample, rule, rewards)
    assert sizes[0] == sample.group.population.lesions.bounds[-1] > 2 * max(sizes[1:])
