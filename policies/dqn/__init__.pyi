from .policy import DqnPolicy as DqnPolicy
