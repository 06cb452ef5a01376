from .learner import SHIPPED as SHIPPED, shipped_weights_fit as shipped_weights_fit
from .learning import Experience as Experience, Schedule as Schedule, learn as learn
from .network import RISK as RISK, TableNetwork as TableNetwork
from .policy import RlPolicy as RlPolicy, best_actions as best_actions
from .state import INPUTS as INPUTS, REACH as REACH, States as States, scale_for as scale_for
