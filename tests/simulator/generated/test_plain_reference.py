"""The batched engine against one plain SimPy process for each patient."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest
import simpy
from scipy.special import expit
from scipy.stats import norm

import nevisim as ns
from nevisim.analysis.study.decision_log import showings
from nevisim.cohorts.model import Population, World
from nevisim.cohorts.model.scores import GRID
from nevisim.cohorts.randomness import NORMALS, Stream, branch, normal_index, uniform
from nevisim.policies.rules.dermatologist import UsualCare
from nevisim.policies.rules.fixed import Change
from nevisim.simulator.generated.groups import Group, Strategy

EXCISE_AT, MONITOR_AT, KEEP_AT = 0.6, 0.05, 0.2
MONTH = 365 / 12


def hashed(key, *numbers):
    key = np.array([key])
    for number in numbers:
        key = branch(key, number)
    return key[0]


@dataclass
class Note:
    last: str = "dismiss"
    day: int = 0
    imaged: bool = False
    comparisons: int = 0
    changes: int = 0


class OwnSchedule(ns.Policy):
    """Sees some patients sooner for their group, and others for a lesion that they have."""

    visit_months = (2, 7, 20)

    def __init__(self, policy):
        self.policy = policy

    def act(self, seen):
        return self.policy.act(seen)

    def next_visit(self, seen, actions):
        by_group = np.where(seen.risk_group == "earlier-melanoma", 7, 20)
        return np.where(actions == ns.Action.EXCISE, 2, by_group)


class PlainClinic:
    def __init__(self, population, by_doctor, scheduled):
        self.by_doctor, self.scheduled = by_doctor, scheduled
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
        gap = min(interval, wait, 61 if self.scheduled else wait) // 2
        entry = int(uniform(key) * interval) if clinic.limited else 0
        stay = math.log(self.people.staying[patient]) / math.log(1 - clinic.drop_out) * 365
        leaves = min(math.ceil(stay), self.scenario.cohort.horizon)
        day, routine, recall, notes = 0, 0, False, {}
        while day < min(leaves, self.death(patient)):
            yield env.timeout(entry + day + patient * 1e-4 - env.now)  # ties go by number
            chance = clinic.recall_attendance if recall else clinic.routine_attendance
            monitoring = False
            if day == 0 or uniform(hashed(key, day)) <= chance:
                day = self.first_free("visits", entry + day) - entry
                if day >= min(leaves, self.death(patient)):
                    return
                yield env.timeout(entry + day + 0.5 + next(self.turn) * 1e-6 - env.now)
                actions = self.visit(patient, entry, day, recall, notes)
                monitoring = "monitor" in actions
                if self.scheduled and actions and not recall:
                    by_group = 213 if self.people.group[patient] == 0 else 609
                    interval = 61 if "excise" in actions else by_group
            while routine < day + gap:
                routine += interval
            recall = monitoring and routine - (day + wait) >= gap
            day = day + wait if recall else routine

    def visit(self, patient, entry, day, recall, notes):
        lesions, actions = self.people.lesions, []
        photographed = notes.get("photographed")
        for own, lesion in enumerate(range(*lesions.bounds[patient : patient + 2])):
            note = notes.setdefault(own, Note())
            if not lesions.appears[lesion] <= day < lesions.gone[lesion] or note.last == "excise":
                continue
            if recall and note.last != "monitor":
                continue
            melanoma = lesions.melanoma[lesion]
            age = day - self.people.melanomas.onset[melanoma] if melanoma >= 0 else -1
            place = patient, own, lesion, day, age
            score, changed = self.score(*place), note.imaged and self.changed(*place, note)
            note.comparisons += note.imaged
            if self.by_doctor:
                flagged = (
                    not recall and photographed is not None and self.flagged(*place, photographed)
                )
                action = self.doctor(self.impression(*place), flagged, changed, photographed, note)
            elif score >= EXCISE_AT or changed:
                action = "excise"
            else:
                keep = score >= (KEEP_AT if note.last == "monitor" else MONITOR_AT)
                action = "monitor" if keep else "dismiss"
            if action == "excise":
                ready = entry + day + self.scenario.clinic.excision_wait_days
                done = self.first_free("excisions", ready) - entry
                self.excisions.append((patient, lesion, done))
                if melanoma >= 0:
                    self.removed[melanoma] = min(self.removed[melanoma], done)
            actions.append(action)
            note.last, note.day, note.changes = action, day, note.changes + changed
            note.imaged |= action == "monitor"
            self.decisions.append((patient, day, own, recall, changed, action, score))
        if not recall:
            notes["photographed"] = day
        return actions

    def doctor(self, impression, flagged, changed, photographed, note):
        habits, share = self.scenario.doctor, norm.sf(impression)
        flagged = flagged and not note.imaged
        if (
            share <= habits.excise_share
            or (flagged and share <= habits.flagged_excise_share)
            or (changed and (note.changes or share <= habits.changed_excise_share))
        ):
            return "excise"
        wanted = (
            share <= habits.excise_share + habits.monitor_share
            or (photographed is None and share <= habits.image_share)
            or (flagged and share <= habits.flagged_image_share)
        )
        if not (changed or (wanted and not note.imaged)):
            return "dismiss"
        note.imaged = True
        return "monitor" if share <= habits.recall_share else "dismiss"

    def impression(self, patient, own, lesion, day, age):
        doctor, lesions = self.scenario.doctor, self.people.lesions
        today = NORMALS[normal_index(hashed(self.keys[Stream.EXAMINATION][patient], day, own))]

        def seen(look):
            lasting = doctor.correlation * look
            lasting += (1 - doctor.correlation**2) ** 0.5 * lesions.private_look[lesion]
            return doctor.lasting_share**0.5 * lasting + (1 - doctor.lasting_share) ** 0.5 * today

        value = seen(lesions.look[lesion]) - self.shift(lesion)
        if age >= 0:
            melanoma = lesions.melanoma[lesion]
            full = seen(lesions.melanoma_look[melanoma])
            full += (
                0 if self.people.melanomas.featureless[melanoma] else 2**0.5 * norm.ppf(doctor.auc)
            )
            value += (full - value) * self.developed(age)
        return value

    def flagged(self, patient, own, lesion, day, age, photographed):
        rates = self.scenario.photographs
        chance = int(hashed(self.keys[Stream.EXAMINATION][patient], day, own)) % 2**32 / 2**32
        if self.people.lesions.appears[lesion] > photographed:
            return chance < rates.new_found
        years = min(max(age, 0), day - photographed) / 365
        return chance < 1 - (1 - rates.false_alarms) * (1 - rates.melanoma_12_months) ** years

    def shift(self, lesion):
        return 0 if self.people.lesions.suspicious[lesion] else self.scenario.scores.plain_shift

    def developed(self, age):
        return min(1, age / MONTH / self.scenario.scores.months_to_develop)

    def score(self, patient, own, lesion, day, age):
        model, lesions = self.people.world.scores, self.people.lesions
        parts, spread, years = model.variances, self.scenario.melanoma.risk_spread, day / 365
        visit = hashed(self.keys[Stream.SCORE][patient], day)
        noise = parts.visit**0.5 * NORMALS[normal_index(visit)]
        noise += parts.image**0.5 * NORMALS[normal_index(hashed(visit, own))]

        def logit(lasting, distribution):
            level = np.clip((float(lasting + noise) + 4.5) * 4096 // 9, 0, 4095)
            return np.interp((level + 0.5) * 9 / 4096 - 4.5, GRID, distribution)

        def drifted(start, later, angle):
            return start * math.cos(angle) + later * math.sin(angle)

        link, key = model.risk_correlation(spread), self.keys[Stream.PATIENT_EFFECT][patient]
        ends = (norm.ppf(uniform(hashed(key, number))) for number in (0, 1))
        effect = (1 - link**2) ** 0.5 * drifted(*ends, model.patient_turn(link) * years)
        effect += link * self.people.own_risk[patient]
        look = drifted(lesions.look[lesion], lesions.later_look[lesion], model.lesion_turn * years)
        lasting = parts.patient**0.5 * effect + parts.lesion**0.5 * look - self.shift(lesion)
        value = logit(lasting, model.benign)
        if age >= 0:
            melanoma, (loading, weight) = lesions.melanoma[lesion], model.melanoma_weights
            lasting = loading * (effect - link * spread) + weight * lesions.melanoma_look[melanoma]
            kind = model.melanoma_kinds[int(self.people.melanomas.featureless[melanoma])]
            value += (logit(lasting, kind) - value) * self.developed(age)
        return expit(value)

    def changed(self, patient, own, lesion, day, age, note):
        rates, as_melanoma = self.scenario.change, min(max(age, 0), day - note.day)
        months = (day - note.day - as_melanoma) / MONTH
        stable = (1 - rates.melanoma_3_months) ** (as_melanoma / MONTH / 3)
        if (
            self.people.lesions.suspicious[lesion]
            and note.last == "monitor"
            and not note.comparisons
        ):
            stable *= (1 - rates.suspicious_3_months) ** (min(months, 3) / 3)
            months = max(months - 3, 0)
        stable *= (1 - rates.plain_12_months) ** (months / 12)
        key = hashed(self.keys[Stream.CHANGE][patient], own)
        lasting = uniform(hashed(key, day)) < rates.lasting_share
        return bool(uniform(key if lasting else hashed(key, day, 0)) < 1 - stable)


@pytest.mark.parametrize(("by_doctor", "scheduled"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(
    "clinic",
    [
        {},
        {"routine_interval_days": 150, "recall_interval_days": 40},
        {"routine_interval_days": 200, "visits_per_day": 1, "excisions_per_day": 1},
    ],
)
def test_the_same_events(clinic, by_doctor, scheduled):
    scenario = ns.read_scenario(
        {
            "cohort": {"mean_lesions": 5, "years": 4, "mean_age": 70, "new_nevi": 0.2},
            "melanoma": {"rate": 0.5, "fast_share": 0.8, "fast_growth": 1, "in_situ_months": 3},
            "survival": dict.fromkeys(["iic", "iii", "iv"], 0.001),
            "scores": {"suspicious_share": 0.6},
            "clinic": {"recall_attendance": 0.8, "drop_out": 0.1} | clinic,
        }
    )
    population = Population(World.of(scenario), np.arange(80), seed=5)
    policy = UsualCare() if by_doctor else Change(EXCISE_AT, MONITOR_AT, KEEP_AT)
    policy = OwnSchedule(policy) if scheduled else policy
    record, shown = showings(
        Group(population, ns.read_rewards()), Strategy(policy, scenario.clinic)
    )
    plain = PlainClinic(population, by_doctor, scheduled)

    expected = sorted(plain.decisions)
    rows = shown.select("patient", "day", "lesion", "recall", "changed", "action").rows()
    assert [(*row[:-1], ns.Action(row[-1]).label) for row in rows] == [e[:-1] for e in expected]
    assert shown["score"].to_numpy() == pytest.approx([e[-1] for e in expected], abs=0.01)
    booked = zip(*(record.excisions[name] for name in ("patient", "lesion", "day")), strict=True)
    assert sorted(booked) == sorted(plain.excisions)
    assert record.death.tolist() == [plain.death(patient) for patient in range(80)]
    # The run is rich enough to mean something.
    assert shown["recall"].any() and shown["changed"].any()
    assert (record.death < population.end).any()
    assert record.visits["days_queued"].any() == scenario.clinic.limited
