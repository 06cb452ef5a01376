from .class_columns import (
    PROBABILITIES as PROBABILITIES,
    holds_truth as holds_truth,
    read_probabilities as read_probabilities,
    read_scores as read_scores,
    split_classes as split_classes,
)
from .meanings import Vocabulary as Vocabulary, says_probability as says_probability
from .truth import (
    DIAGNOSIS_NAMES as DIAGNOSIS_NAMES,
    EMPTY as EMPTY,
    INDETERMINATE as INDETERMINATE,
    TRUTH_COLUMNS as TRUTH_COLUMNS,
    UNBIOPSIED_ADVICE as UNBIOPSIED_ADVICE,
    VERDICTS as VERDICTS,
    diagnosis_advice as diagnosis_advice,
    is_yes_or_no as is_yes_or_no,
    read_truth as read_truth,
)
