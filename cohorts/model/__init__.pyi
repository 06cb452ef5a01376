from .built_in import built_in_cohort as built_in_cohort
from .event_times import LAST_DAY as LAST_DAY, whole_days as whole_days
from .population import Population as Population
from .scores import (
    GRID as GRID,
    REACH as REACH,
    ScoreModel as ScoreModel,
    built_in_scores as built_in_scores,
)
from .survival import (
    T1_MM as T1_MM,
    TABLE_YEARS as TABLE_YEARS,
    Stage as Stage,
    cumulative_hazard as cumulative_hazard,
)
from .world import DYNAMICS as DYNAMICS, World as World
