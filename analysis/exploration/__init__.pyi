from .api import Exploration as Exploration
from .consequences import Consequences as Consequences
