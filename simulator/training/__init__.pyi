from .clinics import tables_in_force as tables_in_force, why_not_by_default as why_not_by_default
from .environment import LesionEnvironment as LesionEnvironment
from .fitting import (
    training_from as training_from,
    training_without_patients as training_without_patients,
)
from .patients import TrainingSample as TrainingSample
from .rl_training import train_rl as train_rl
