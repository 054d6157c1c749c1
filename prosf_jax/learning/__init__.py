"""Training classifiers that hold up, their baselines, and learning how people behave.

The names in `__init__.pyi` load on first use, so that an audit imports no optimiser.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
