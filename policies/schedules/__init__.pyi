from .learner import ScheduleLearner as ScheduleLearner
from .options import (
    SCHEDULE_OPTIONS as SCHEDULE_OPTIONS,
    scheduled_kind as scheduled_kind,
    split_schedule as split_schedule,
    with_schedule as with_schedule,
)
from .policy import Scheduled as Scheduled
