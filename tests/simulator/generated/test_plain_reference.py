"""The batched engine against one plain SimPy process for each patient."""

import math
from collections import Counter
from itertools import count

import numpy as np
import pytest
import simpy
from scipy.special import expit

import nevisim as ns
from nevisim.analysis.study.decision_log import showings
from nevisim.cohorts.model.population import Population, World
from nevisim.cohorts.model.scores import GRID
from nevisim.cohorts.randomness import NORMALS, Stream, branch, normal_index, uniform
from nevisim.policies.rules.fixed import Change
from nevisim.simulator.generated.groups import Group, Strategy

EXCISE_AT, MONITOR_AT, KEEP_AT = 0.6, 0.05, 0.2
MONTH = 365 / 12


def hashed(key, *numbers):
    key = np.array([key])
    for number in numbers:
        key = branch(key, number)
    return key[0]


class PlainClinic:
    def __init__(self, population):
        self.people, self.scenario = population, population.world.scenario
        self.keys = {stream: population.keys(stream) for stream in Stream}
        self.env, self.turn = simpy.Environment(), count()
        self.booked = {"visits": Counter(), "excisions": Counter()}
        self.decisions, self.excisions = [], []
        self.removed = population.melanomas.self_detection.copy()
        for patient in range(len(population)):
            self.env.process(self.patient(patient))
        self.env.run()

    def first_free(self, what, day):
        while self.booked[what][day] >= (getattr(self.scenario.clinic, f"{what}_per_day") or 1e9):
            day += 1
        self.booked[what][day] += 1
        return day

    def death(self, patient):
        melanomas, days = self.people.melanomas, [self.people.other_death[patient]]
        for melanoma in np.flatnonzero(melanomas.patient == patient):
            stage = (melanomas.stage_days[melanoma] < self.removed[melanoma]).sum()
            days.append(melanomas.death_days[melanoma, stage])
        return math.ceil(min(days))

    def patient(self, patient):
        clinic, env, key = self.scenario.clinic, self.env, self.keys[Stream.ATTENDANCE][patient]
        interval, wait = clinic.routine_interval_days, clinic.recall_interval_days
        gap = min(interval, wait) // 2
        entry = int(uniform(key) * interval) if clinic.limited else 0
        stay = math.log(self.people.staying[patient]) / math.log(1 - clinic.drop_out) * 365
        leaves = min(math.ceil(stay), self.scenario.cohort.horizon)
        day, recall, notes = 0, False, {}
        while day < min(leaves, self.death(patient)):
            yield env.timeout(entry + day + patient * 1e-4 - env.now)  # ties go by number
            chance = clinic.recall_attendance if recall else clinic.routine_attendance
            monitoring = False
            if day == 0 or uniform(hashed(key, day)) <= chance:
                day = self.first_free("visits", entry + day) - entry
                if day >= min(leaves, self.death(patient)):
                    return
                yield env.timeout(entry + day + 0.5 + next(self.turn) * 1e-6 - env.now)
                monitoring = self.visit(patient, entry, day, recall, notes)
            routine = next(d for d in count(0, interval) if d >= day + gap)
            recall = monitoring and routine - (day + wait) >= gap
            day = day + wait if recall else routine

    def visit(self, patient, entry, day, recall, notes):
        lesions, monitoring = self.people.lesions, False
        for own, lesion in enumerate(range(*lesions.bounds[patient : patient + 2])):
            last, last_day = notes.get(own, ("dismiss", None))
            melanoma = lesions.melanoma[lesion]
            gone = melanoma >= 0 and self.people.melanomas.self_detection[melanoma] <= day
            if gone or lesions.appears[lesion] > day or last == "excise":
                continue
            if recall and last != "monitor":
                continue
            age = day - self.people.melanomas.onset[melanoma] if melanoma >= 0 else -1
            score = self.score(patient, own, lesion, day, age)
            changed = last == "monitor" and self.changed(patient, own, lesion, day, last_day, age)
            if score >= EXCISE_AT or changed:
                action, ready = "excise", entry + day + self.scenario.clinic.excision_wait_days
                done = self.first_free("excisions", ready) - entry
                self.excisions.append((patient, lesion, done))
                if melanoma >= 0:
                    self.removed[melanoma] = min(self.removed[melanoma], done)
            elif score >= (KEEP_AT if last == "monitor" else MONITOR_AT):
                action, monitoring = "monitor", True
            else:
                action = "dismiss"
            notes[own] = action, day
            self.decisions.append((patient, day, own, recall, changed, action, score))
        return monitoring

    def score(self, patient, own, lesion, day, age):
        model, settings, lesions = (
            self.people.world.scores,
            self.scenario.scores,
            self.people.lesions,
        )
        noise = NORMALS[normal_index(hashed(self.keys[Stream.SCORE][patient], day, own))]
        noise = float(noise) * model.noise_share**0.5

        def logit(place, distribution):
            tabulated = (np.clip((place + noise + 4.5) * 4096 // 9, 0, 4095) + 0.5) * 9 / 4096 - 4.5
            return np.interp(tabulated, GRID, distribution)

        shift = 0 if lesions.suspicious[lesion] else settings.plain_shift
        value = logit(float(lesions.latent[lesion]) - shift, model.benign)
        if age >= 0:
            full = logit(lesions.melanoma_latent[lesions.melanoma[lesion]], model.melanoma)
            value += (full - value) * min(1, age / MONTH / settings.months_to_develop)
        return expit(value)

    def changed(self, patient, own, lesion, day, last_day, age):
        rates, as_melanoma = self.scenario.change, min(max(age, 0), day - last_day)
        months = (day - last_day - as_melanoma) / MONTH
        stable = (1 - rates.melanoma_3_months) ** (as_melanoma / MONTH / 3)
        if self.people.lesions.suspicious[lesion]:
            stable *= (1 - rates.suspicious_3_months) ** (months / 3)
        else:
            stable *= (1 - rates.plain_12_months) ** (months / 12)
        key = hashed(self.keys[Stream.CHANGE][patient], own)
        lasting = uniform(hashed(key, day)) < rates.lasting_share
        return uniform(key if lasting else hashed(key, day, 0)) < 1 - stable


@pytest.mark.parametrize(
    "clinic",
    [
        {},
        {"routine_interval_days": 150, "recall_interval_days": 40},
        {"routine_interval_days": 200, "visits_per_day": 1, "excisions_per_day": 1},
    ],
)
def test_the_same_events(clinic):
    scenario = ns.read_scenario(
        {
            "cohort": {"mean_lesions": 5, "years": 4, "mean_age": 70, "new_nevi": 0.1},
            "melanoma": {"rate": 0.5, "fast_share": 0.8, "fast_growth": 1, "in_situ_months": 3},
            "survival": dict.fromkeys(["iic", "iii", "iv"], 0.001),
            "scores": {"suspicious_share": 0.6},
            "clinic": {"recall_attendance": 0.8, "drop_out": 0.1} | clinic,
        }
    )
    population = Population(World.of(scenario), np.arange(120), seed=5)
    policy = Change(EXCISE_AT, MONITOR_AT, KEEP_AT)
    record, shown = showings(
        Group(population, ns.read_rewards()), Strategy(policy, scenario.clinic)
    )
    plain = PlainClinic(population)

    expected = sorted(plain.decisions)
    rows = shown.select("patient", "day", "lesion", "recall", "changed", "action").rows()
    assert [(*row[:-1], ns.Action(row[-1]).label) for row in rows] == [e[:-1] for e in expected]
    assert shown["score"].to_numpy() == pytest.approx([e[-1] for e in expected], abs=0.01)
    booked = zip(*(record.excisions[name] for name in ("patient", "lesion", "day")), strict=True)
    assert sorted(booked) == sorted(plain.excisions)
    assert record.death.tolist() == [plain.death(patient) for patient in range(120)]
    # The run is rich enough to mean something.
    assert shown["recall"].any() and shown["changed"].any()
    assert (record.death < population.end).any()
    assert record.visits["days_queued"].any() == scenario.clinic.limited
