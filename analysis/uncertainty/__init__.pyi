from .assessment import (
    PsaPlan as PsaPlan,
    Uncertainty as Uncertainty,
    base_leads as base_leads,
    ranking_sentence as ranking_sentence,
)
from .draw_files import read_draws as read_draws
from .draws import NOISY_DRAWS as NOISY_DRAWS
from .probabilistic import repriced_draws as repriced_draws, simulated_draws as simulated_draws
from .research import ResearchOptions as ResearchOptions
from .result import DrawsAnalysis as DrawsAnalysis, parameter_groups as parameter_groups
from .virtual_trial import VirtualTrial as VirtualTrial
