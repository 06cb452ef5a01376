from .files import (
    RewardsSource as RewardsSource,
    read_rewards as read_rewards,
    rewards_argument as rewards_argument,
)
from .named import ECONOMIC as ECONOMIC, NAMED as NAMED
from .preferences import (
    ANSWERS as ANSWERS,
    cells_set_by as cells_set_by,
    rewards_from_answers as rewards_from_answers,
    tables_from_answers as tables_from_answers,
    tables_from_columns as tables_from_columns,
)
from .table import (
    MONITORING as MONITORING,
    PER_VISIT as PER_VISIT,
    ROW_NAMES as ROW_NAMES,
    TIME_COLUMNS as TIME_COLUMNS,
    RewardTable as RewardTable,
)
from .table_range import (
    TERMS as TERMS,
    TableRange as TableRange,
    cells_of as cells_of,
    excision_cost as excision_cost,
    terms_of as terms_of,
)
