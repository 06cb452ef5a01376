from .class_columns import (
    PROBABILITIES as PROBABILITIES,
    holds_truth as holds_truth,
    read_probabilities as read_probabilities,
    read_scores as read_scores,
    split_classes as split_classes,
)
from .classes import (
    BENIGN_KINDS as BENIGN_KINDS,
    CLASS_NAMES as CLASS_NAMES,
    LABELS as LABELS,
    OTHER_CANCERS as OTHER_CANCERS,
    Diagnosis as Diagnosis,
)
from .meanings import Vocabulary as Vocabulary, says_probability as says_probability
from .phrases import named as named
from .truth import (
    DIAGNOSIS_NAMES as DIAGNOSIS_NAMES,
    EMPTY as EMPTY,
    INDETERMINATE as INDETERMINATE,
    MENTIONS_MELANOMA as MENTIONS_MELANOMA,
    MENTIONS_OTHER as MENTIONS_OTHER,
    TRUTH_COLUMNS as TRUTH_COLUMNS,
    UNBIOPSIED_ADVICE as UNBIOPSIED_ADVICE,
    VERDICTS as VERDICTS,
    diagnosis_advice as diagnosis_advice,
    is_unclear as is_unclear,
    is_yes_or_no as is_yes_or_no,
    read_truth as read_truth,
)
