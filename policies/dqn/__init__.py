"""The deep Q-network of Barata et al. 2023, which decides one visit at a time."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
