from .decision_log import audit_of as audit_of, showings as showings, timeline_of as timeline_of
from .draw_runs import (
    DrawOptions as DrawOptions,
    DrawPart as DrawPart,
    draw_parts as draw_parts,
    means_and_noise as means_and_noise,
    measure_cohort as measure_cohort,
    over_draws as over_draws,
)
from .economic_rewards import table_for as table_for
from .gymnasium_environment import environment as environment
from .outcome_draws import OutcomeDraws as OutcomeDraws
from .parameters import (
    Own as Own,
    Parameter as Parameter,
    check_options as check_options,
    draw_parameters as draw_parameters,
    drawn as drawn,
    one_draw as one_draw,
    strategy_key as strategy_key,
    uncertain as uncertain,
)
from .policy_map import map_figure as map_figure
from .sources import as_scenario as as_scenario
from .study import (
    DEFAULT_POLICIES as DEFAULT_POLICIES,
    Study as Study,
    chosen_strategies as chosen_strategies,
    is_option_key as is_option_key,
    replications_for as replications_for,
    scenario_with as scenario_with,
)
