"""What a lesion turned out to be, in the words and columns that files use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
