from .decision_log import audit_of as audit_of, showings as showings, timeline_of as timeline_of
from .gymnasium_environment import environment as environment
from .policy_map import map_figure as map_figure
from .sources import as_scenario as as_scenario
from .study import (
    COMPARATOR as COMPARATOR,
    DEFAULT_POLICIES as DEFAULT_POLICIES,
    Study as Study,
    chosen_strategies as chosen_strategies,
    is_option_key as is_option_key,
    replications_for as replications_for,
    scenario_with as scenario_with,
    split_strategy as split_strategy,
)
