from .api import Exploration as Exploration
