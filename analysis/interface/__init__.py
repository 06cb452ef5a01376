"""What all analyses have in common: their shared options, and how each makes itself known."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
