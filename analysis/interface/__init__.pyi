from .keywords import (
    ClassifyKeywords as ClassifyKeywords,
    ClusterKeywords as ClusterKeywords,
    EconomicsKeywords as EconomicsKeywords,
    EvaluateKeywords as EvaluateKeywords,
    ExploreKeywords as ExploreKeywords,
    ReplayKeywords as ReplayKeywords,
    RunKeywords as RunKeywords,
    ScenarioKeywords as ScenarioKeywords,
    SettingsKeywords as SettingsKeywords,
    SimulateKeywords as SimulateKeywords,
    SweepKeywords as SweepKeywords,
    TrainClassifierKeywords as TrainClassifierKeywords,
    TrainKeywords as TrainKeywords,
    full_signature as full_signature,
)
from .options import WEIGHTINGS as WEIGHTINGS, Options as Options
from .registry import ANALYSES as ANALYSES, Analysis as Analysis, analysis as analysis
