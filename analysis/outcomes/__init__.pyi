from .class_tallies import (
    class_rates as class_rates,
    class_tally as class_tally,
    present_classes as present_classes,
)
from .compared import Compared as Compared
from .tallies import tally as tally
from .trade_off_figure import trade_off as trade_off
