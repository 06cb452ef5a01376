from .class_tallies import (
    class_rates as class_rates,
    class_tally as class_tally,
    present_classes as present_classes,
)
from .compared import Compared as Compared
from .decision import (
    PEOPLE as PEOPLE,
    USUAL_CARE as USUAL_CARE,
    Decision as Decision,
    Outcome as Outcome,
    weighing as weighing,
)
from .descriptions import policy_description as policy_description
from .tallies import tally as tally
from .trade_off_figure import trade_off as trade_off
