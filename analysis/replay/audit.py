"""The reasons for each decision about one recorded patient."""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError, check_choice
from ...policies.audit import audit
from ...policies.observation import Observation
from ...policies.policy import Policy
from ...policies.rewards import ROW_NAMES
from ...simulator.clinic import Clinic
from ...simulator.recorded import RecordedVisits
from .study import ReplayStudy

TRUTH_NAMES = pl.Series(
    ["benign" if kind in BENIGN_KINDS else ROW_NAMES[kind] for kind in Diagnosis]
)


def audit_patient(study: ReplayStudy, patient: str, name: str) -> tuple[Policy, pl.DataFrame]:
    """Return the policy that decided for this patient, and a row for each of its decisions."""
    check_choice("policy", name, list(study.specs))
    rows = study.timeline.cohort.rows
    if not len(own := (rows["patient_id"] == patient).arg_true()):
        raise InputError(f"This cohort has no patient '{patient}'.")
    number = rows["patient_id"].rle_id()[own[0]]
    fits = study.fitted.get(name)
    policy = fits[study.fold_of[number]] if fits else study.fixed[name]
    alone, batches = study.timeline.select(np.array([number])), []
    source = RecordedVisits(alone)

    def on_decision(seen: Observation, actions: Array) -> None:
        lesion = rows["lesion_id"].gather(alone.column["row"][source.rows]).alias("lesion")
        known = audit(policy, seen, actions, study.rewards)
        batches.append(known.select(lesion, pl.all(), truth=TRUTH_NAMES.gather(source.truth(seen))))

    Clinic(source).run(policy, on_decision)
    if not batches:
        raise InputError(f"Patient '{patient}' has only recalls, so no lesion was shown.")
    return policy, pl.concat(batches)
