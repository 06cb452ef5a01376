from .assessment import (
    PsaPlan as PsaPlan,
    Uncertainty as Uncertainty,
    base_leads as base_leads,
    ranking_sentence as ranking_sentence,
)
from .draw_files import read_draws as read_draws
from .parameters import (
    Own as Own,
    check_options as check_options,
    draw_parameters as draw_parameters,
    drawn as drawn,
    strategy_key as strategy_key,
    uncertain as uncertain,
    uncertain_options as uncertain_options,
)
from .probabilistic import repriced_draws as repriced_draws, simulated_draws as simulated_draws
from .research import ResearchOptions as ResearchOptions
from .result import DrawsAnalysis as DrawsAnalysis, parameter_groups as parameter_groups
from .virtual_trial import VirtualTrial as VirtualTrial
