from .api import economics as economics
