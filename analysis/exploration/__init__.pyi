from .api import Exploration as Exploration
from .consequences import Consequences as Consequences
from .contrast import Change as Change, changes as changes
from .tables import QUESTIONS as QUESTIONS, TableEditor as TableEditor
