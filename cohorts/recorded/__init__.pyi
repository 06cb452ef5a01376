from .cohort import Cohort as Cohort
from .extras import EXTRA as EXTRA
from .ids import qualify_lesions as qualify_lesions
from .labelling import join_and_label as join_and_label
from .model_scores import (
    AlignedScores as AlignedScores,
    ScoreFiles as ScoreFiles,
    align_models as align_models,
    benign_before_onset as benign_before_onset,
    from_cohort as from_cohort,
    read_score_files as read_score_files,
)
from .options import file_options as file_options
from .pairs import (
    PAIR_ROLES as PAIR_ROLES,
    PairRows as PairRows,
    holds_pairs as holds_pairs,
    read_pairs as read_pairs,
)
from .readers import (
    READER_ROLES as READER_ROLES,
    Reads as Reads,
    holds_reads as holds_reads,
    read_reads as read_reads,
)
from .reading import Labels as Labels, read_cohort as read_cohort, read_labels as read_labels
from .roles import (
    MANAGEMENT_WORDS as MANAGEMENT_WORDS,
    USUAL_NAMES as USUAL_NAMES,
    FileRows as FileRows,
    check_columns as check_columns,
    is_preference as is_preference,
)
