"""A rule's `dismisses_below` spares the clinic most rows, and must change nothing else."""

from math import inf

import numpy as np
import pytest

import nevisim as ns
from nevisim.cohorts.model import Population, World
from nevisim.policies.rules.fixed import Change, DismissAll, Naive, Threshold
from nevisim.simulator.generated import Group, Strategy

RULES = [Threshold(0.3), Threshold(0.5, 0.05), Change(inf, 0.02, 0.1), DismissAll()]


def group_of(settings):
    scenario = ns.read_scenario({"cohort.mean_lesions": 40, "melanoma.rate": 0.2} | settings)
    return Group(Population(World.of(scenario), np.arange(300), 1), ns.read_rewards())


@pytest.mark.parametrize("policy", [*RULES, Naive(ns.read_rewards())])
@pytest.mark.parametrize(
    "settings", [{}, {"cohort.years_established": 3}, {"clinic.visits_per_day": 1}], ids=str
)
def test_the_record_is_that_of_a_clinic_that_shows_every_lesion(policy, settings):
    group, rows = group_of(settings), []
    strategy = Strategy(policy, group.population.world.scenario.clinic)
    quick = group.follow(strategy)
    watched = group.follow(strategy, on_decision=lambda seen, _: rows.append(len(seen)))
    assert sum(rows) == quick.visits["lesions"].sum()
    for part in "visits", "excisions", "melanomas":
        np.testing.assert_equal(getattr(quick, part), getattr(watched, part))
    np.testing.assert_equal(vars(quick.outcomes), vars(watched.outcomes))


@pytest.mark.parametrize("declared", [True, False])
def test_only_a_class_that_declares_it_is_spared_rows(declared):
    rows = []

    class Counting(Threshold):
        if declared:
            dismisses_below = 0.3

        def act(self, seen):
            rows.append(len(seen))
            return super().act(seen)

    group = group_of({})
    record = group.follow(Strategy(Counting(0.3), group.population.world.scenario.clinic))
    share = sum(rows) / record.visits["lesions"].sum()
    assert share < 0.05 if declared else share == 1
