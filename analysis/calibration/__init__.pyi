from .api import calibrate as calibrate
from .result import Calibration as Calibration
