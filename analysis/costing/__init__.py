"""Costs and QALYs of a simulated run, and the frontier of strategies."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
