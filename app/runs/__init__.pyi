from .folders import (
    REPORT as REPORT,
    check_folder as check_folder,
    reserving as reserving,
    usual_files as usual_files,
)
from .record import read_record as read_record
from .repeating import repeat as repeat
from .saving import save as save
