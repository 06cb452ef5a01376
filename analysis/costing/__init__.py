"""Strategies at their prices: the stored run, the frontier, noise and the budget."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
