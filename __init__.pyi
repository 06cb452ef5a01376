from .analysis.accuracy import evaluate as evaluate
from .analysis.calibration import calibrate as calibrate
from .analysis.classification import classify as classify, train_classifier as train_classifier
from .analysis.economics import economics as economics
from .analysis.exploration import Exploration as Exploration
from .analysis.replay import replay as replay
from .analysis.sensitivity import sweep as sweep
from .analysis.simulation import simulate as simulate, timeline as timeline, train as train
from .analysis.statistics import roc_area as roc_area, roc_auc as roc_auc
from .analysis.study import environment as environment
from .app.explorer import explore as explore
from .app.runs import repeat as repeat, save as save
from .cohorts.errors import InputError as InputError
from .cohorts.model import built_in_cohort as built_in_cohort
from .cohorts.recorded import file_options as file_options, read_cohort as read_cohort
from .cohorts.scenario import read_scenario as read_scenario
from .policies.actions import Action as Action
from .policies.custom import WithOptions as WithOptions
from .policies.observation import Observation as Observation
from .policies.policy import Learner as Learner, Policy as Policy
from .policies.rewards import (
    read_rewards as read_rewards,
    rewards_from_answers as rewards_from_answers,
)
from .policies.rules import Free as Free, FreeCutOff as FreeCutOff
from .policies.schedules import with_schedule as with_schedule
