from .calibration import Calibration as Calibration, calibrate as calibrate
from .dermatologist import UsualCare as UsualCare
from .fixed import (
    NAIVE_CUT_OFF as NAIVE_CUT_OFF,
    Always as Always,
    CutOffRule as CutOffRule,
    Perfect as Perfect,
    graded as graded,
    worded as worded,
)
from .recorded import Recorded as Recorded
from .tuning import (
    GOAL_OPTIONS as GOAL_OPTIONS,
    Free as Free,
    FreeCutOff as FreeCutOff,
    Goal as Goal,
    goal_of as goal_of,
    tune as tune,
)
