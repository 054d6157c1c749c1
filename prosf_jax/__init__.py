"""Predict how people game a classifier, and train one that holds up.

The names in `__init__.pyi` load on first use, so that importing the package does not import JAX.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
_PACKAGES = [
    "actions",
    "agents",
    "data",
    "evaluation",
    "graph",
    "learning",
    "models",
    "response",
    "society",
    "stress",
]
__all__ = [name for name in _names if name not in _PACKAGES]
