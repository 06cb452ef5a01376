"""Schedules: when each patient comes back for a routine visit, beside any policy for lesions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
