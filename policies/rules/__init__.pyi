from .class_cut_offs import (
    CANCERS as CANCERS,
    ClassThresholdLearner as ClassThresholdLearner,
    ClassThresholds as ClassThresholds,
)
from .clinician import ClinicianLearner as ClinicianLearner
from .cut_offs import ChangeLearner as ChangeLearner, ThresholdLearner as ThresholdLearner
from .expected_reward import (
    ExpectedReward as ExpectedReward,
    ExpectedRewardLearner as ExpectedRewardLearner,
)
from .fixed import (
    NAIVE_CUT_OFF as NAIVE_CUT_OFF,
    Always as Always,
    Change as Change,
    Naive as Naive,
    NoSurveillance as NoSurveillance,
    Perfect as Perfect,
    Threshold as Threshold,
    graded as graded,
)
