from .analyses import usual_files as usual_files
from .folders import REPORT as REPORT, check_folder as check_folder, reserving as reserving
from .record import read_record as read_record
from .repeating import record_path as record_path, repeat as repeat
from .saving import as_csv as as_csv, save as save
