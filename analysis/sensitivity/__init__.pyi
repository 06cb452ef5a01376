from .api import sweep as sweep
from .cells import cells_of as cells_of
from .points import LARGEST as LARGEST
from .recalibration import Calibrated as Calibrated
