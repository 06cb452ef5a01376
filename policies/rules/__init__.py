"""Policies that are a rule, given or fitted, and the modelled clinician."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
