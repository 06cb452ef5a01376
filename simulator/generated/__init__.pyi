from .comparable import comparable_by_reward as comparable_by_reward
from .diary import in_order_of_entry as in_order_of_entry
from .excision import Route as Route
from .groups import (
    ANSWER_REACH as ANSWER_REACH,
    MOST_THREADS as MOST_THREADS,
    Group as Group,
    Strategy as Strategy,
    cores as cores,
    group_size as group_size,
    lesions_each as lesions_each,
    map_on_threads as map_on_threads,
    over_groups as over_groups,
)
from .record import Record as Record
