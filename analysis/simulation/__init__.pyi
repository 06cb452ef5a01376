from .api import run_study as run_study, simulate as simulate
from .assumptions import (
    settings_view as settings_view,
    strategy_descriptions as strategy_descriptions,
)
from .clinic_figures import (
    FIGURES as FIGURES,
    SCORE_RISE as SCORE_RISE,
    SHARES as SHARES,
    WORDS as WORDS,
    ClinicCounts as ClinicCounts,
)
from .patient_timeline import timeline as timeline
from .replications import FEWEST_REPLICATIONS as FEWEST_REPLICATIONS
from .result import (
    TALLIES as TALLIES,
    Simulation as Simulation,
    check_export as check_export,
)
from .rl_training import train as train
from .validation import (
    fit_view as fit_view,
    model_basis as model_basis,
    range_words as range_words,
    validation_view as validation_view,
)
