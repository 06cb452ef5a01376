from .api import as_cohort as as_cohort, replay as replay
from .audit import TRUTH_NAMES as TRUTH_NAMES, audit_patient as audit_patient
from .folds import WEIGHTINGS as WEIGHTINGS
from .ledger import NOT_SHOWN as NOT_SHOWN, ReplayLedger as ReplayLedger
from .overlap import KINDS as KINDS, Identities as Identities, refuse_overlap as refuse_overlap
from .result import Replay as Replay
