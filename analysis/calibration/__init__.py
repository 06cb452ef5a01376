"""Fitting a scenario's settings to the figures of one clinic, or of several published cohorts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
