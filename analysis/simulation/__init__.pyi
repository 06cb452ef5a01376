from .api import run_study as run_study, simulate as simulate
from .clinic_figures import FIGURES as FIGURES, ClinicCounts as ClinicCounts
from .patient_timeline import timeline as timeline
from .replications import FEWEST_REPLICATIONS as FEWEST_REPLICATIONS
from .result import (
    TALLIES as TALLIES,
    Simulation as Simulation,
    check_export as check_export,
    settings_view as settings_view,
)
from .rl_training import train as train
