"""A generated cohort of the size of Barata et al.'s, for trying `replay` without data."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl

from ..arrays import ranges
from ..diagnoses import Diagnosis
from ..recorded import Cohort
from ..scenario import ChangeRates
from .scores import built_in_scores

# Barata et al. 2023, Nature Medicine 29:1941
PATIENTS, LESIONS, MELANOMAS, PATIENTS_WITH_MELANOMA = 524, 7375, 55, 44
# Assumptions
YEARLY_VISITS = (2, 3, 4)
RECALL_DAYS = 91
SHARE_PRESENT_AT_ENTRY = 0.8
NOISE_SHARE = 0.28  # as between two images of a nevus in HAM10000


@cache
def built_in_cohort() -> Cohort:
    """Return a small simulated cohort, on which `replay` can be tried without data.

    Returns:
        A cohort of 524 patients, with yearly visits and a recall between each two.
    """
    random, model, change = np.random.default_rng(0), built_in_scores(), ChangeRates()
    sizes = 1 + random.multinomial(LESIONS - PATIENTS, random.dirichlet(np.full(PATIENTS, 2)))
    patient = np.repeat(np.arange(PATIENTS), sizes)
    effect = random.normal(size=PATIENTS)
    risk = (sizes > 1) * sizes * np.exp(model.risk_link * effect)
    affected = random.choice(PATIENTS, PATIENTS_WITH_MELANOMA, replace=False, p=risk / risk.sum())
    first = patient.searchsorted(affected)
    melanoma = np.zeros(LESIONS, bool)
    melanoma[[*first, *first[: MELANOMAS - PATIENTS_WITH_MELANOMA] + 1]] = True

    years = random.choice(YEARLY_VISITS, PATIENTS)[patient]
    appears = random.integers(years) * (random.random(LESIONS) > SHARE_PRESENT_AT_ENTRY)
    appears[patient.searchsorted(np.arange(PATIENTS))] = 0  # every patient has a first visit
    showings = 2 * (years - appears) - 1
    lesion, visit = np.repeat(np.arange(LESIONS), showings), ranges(2 * appears, showings)
    recall = visit % 2 == 1
    own = random.normal(size=LESIONS)
    loading = np.where(melanoma, model.melanoma_loading, model.patient_share**0.5)
    lasting = loading * (effect[patient] - melanoma * model.risk_link)
    lasting += (1 - NOISE_SHARE - loading**2) ** 0.5 * own
    latent = lasting[lesion] + random.normal(0, NOISE_SHARE**0.5, len(lesion))
    stable = 1 - np.where(melanoma[lesion], change.melanoma_3_months, change.suspicious_3_months)
    quarters = np.where(recall, RECALL_DAYS, 365 - RECALL_DAYS) / (365 / 4)
    rows = pl.DataFrame(
        {
            "patient_id": [f"P{number:03}" for number in patient[lesion]],
            "lesion_id": [f"L{number:04}" for number in random.permutation(LESIONS)[lesion]],
            "date": np.datetime64(date(2020, 1, 1)) + visit // 2 * 365 + recall * RECALL_DAYS,
            "recall": recall,
            "score": model.score(latent, melanoma[lesion]),
            "diagnosis": np.where(melanoma[lesion], Diagnosis.MEL, Diagnosis.NV).astype(np.int8),
            "changed": random.random(len(lesion)) > stable**quarters,
        }
    )
    note = "The built-in cohort is simulated: no real patient is in it."
    return Cohort(rows.sort("patient_id", "date", "lesion_id"), notes=(note,), simulated=True)
