from .environment import LesionEnvironment as LesionEnvironment
from .patients import TrainingSample as TrainingSample
from .rl_training import train_rl as train_rl
