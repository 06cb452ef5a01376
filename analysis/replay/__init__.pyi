from .api import as_cohort as as_cohort, replay as replay, run_replay as run_replay
from .audit import TRUTH_NAMES as TRUTH_NAMES, audit_patient as audit_patient
from .folds import fold_of_each as fold_of_each
from .ledger import NOT_SHOWN as NOT_SHOWN
from .overlap import KINDS as KINDS, Identities as Identities, refuse_overlap as refuse_overlap
from .result import (
    BENIGN_EXCISED as BENIGN_EXCISED,
    MELANOMAS as MELANOMAS,
    OTHER_CANCERS as OTHER_CANCERS,
    Replay as Replay,
)
from .study import (
    FITTING_OPTIONS as FITTING_OPTIONS,
    ReplayStudy as ReplayStudy,
    table_in_force as table_in_force,
)
