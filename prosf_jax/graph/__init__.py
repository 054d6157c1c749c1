"""Agents on a graph, whose scores depend on their neighbours' features (Appendix K).

The names in `__init__.pyi` load on first use, so that only a `GNN` imports flax.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
