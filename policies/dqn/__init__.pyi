from .policy import DqnLearner as DqnLearner, DqnPolicy as DqnPolicy
