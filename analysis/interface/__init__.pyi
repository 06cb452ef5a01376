from .keywords import (
    CalibrateKeywords as CalibrateKeywords,
    ClassifyKeywords as ClassifyKeywords,
    EconomicsKeywords as EconomicsKeywords,
    EvaluateKeywords as EvaluateKeywords,
    ExploreKeywords as ExploreKeywords,
    ReplayKeywords as ReplayKeywords,
    ScenarioKeywords as ScenarioKeywords,
    SettingsKeywords as SettingsKeywords,
    SimulateKeywords as SimulateKeywords,
    SweepKeywords as SweepKeywords,
    TrainClassifierKeywords as TrainClassifierKeywords,
    TrainKeywords as TrainKeywords,
    full_signature as full_signature,
)
from .options import Options as Options
from .registry import ANALYSES as ANALYSES, Analysis as Analysis, analysis as analysis
