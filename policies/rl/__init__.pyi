from .facts import ClinicFacts as ClinicFacts
from .inputs import INPUTS as INPUTS, REACH as REACH
from .learner import SHIPPED as SHIPPED
from .learning import (
    ALL_CLINICS as ALL_CLINICS,
    Experience as Experience,
    Schedule as Schedule,
    learn as learn,
)
from .network import RlNetwork as RlNetwork
from .policy import RlPolicy as RlPolicy, policy_from_weights as policy_from_weights
from .state import States as States
