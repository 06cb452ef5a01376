from .dermatologist import UsualCare as UsualCare
from .fixed import (
    NAIVE_CUT_OFF as NAIVE_CUT_OFF,
    Always as Always,
    Perfect as Perfect,
    graded as graded,
    worded as worded,
)
