from .api import evaluate as evaluate
