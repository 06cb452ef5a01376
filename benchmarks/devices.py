"""Whole jobs on each device: a simulation under `rl`, and a replay of the paper's network.

gpu_check.py times the networks alone.
"""

from time import perf_counter

import numpy as np
import torch

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.specs import make_policy

PATIENTS, FEATURES, LESIONS = 100_000, 512, (30_000, 250_000)
TABLE, RANDOM = ns.read_rewards(), np.random.default_rng(0)


def lesions(count):
    features = RANDOM.standard_normal((count, FEATURES), np.float32)
    return first_sight(RANDOM.random(count), np.arange(count + 1), features=features)


def timed(work, *arguments, **keywords):
    start = perf_counter()
    return work(*arguments, **keywords), perf_counter() - start


few = lesions(1000)
truth = np.where(few.score > 0.9, Diagnosis.MEL, Diagnosis.NV)
for device in "cpu", "auto", "cuda", "mps":
    if device != "auto" and not torch.get_device_module(device).is_available():
        print(f"{device}: not available")
        continue
    learner = make_policy("dqn:preset=paper,updates=1", "dqn", TABLE, device)
    dqn = learner.fit(Training(few, truth, np.ones(len(few)), TABLE, 0, device))
    for count in LESIONS:
        first, again = (timed(dqn.act, seen)[1] for seen in [lesions(count)] * 2)
        print(f"{device}: dqn decides {count:,} lesions in {first:.2f} s, then in {again:.2f} s")
    ns.simulate(None, "rl", patients=100, device=device)
    result, seconds = timed(ns.simulate, None, "rl", patients=PATIENTS, device=device)
    print(f"{device}: rl, {result.summary['decisions'][0] / seconds / 1e6:.1f} million a second")
