"""Simulate melanoma surveillance policies. A research tool, not a medical device."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
