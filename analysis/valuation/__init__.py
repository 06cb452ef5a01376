"""What happened to each patient under a strategy, and what that is worth in money and QALYs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
