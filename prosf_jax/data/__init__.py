"""Tables: the named data sets, and their encoding as arrays.

The names in `__init__.pyi` load on first use, so that reading a file does not import JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
