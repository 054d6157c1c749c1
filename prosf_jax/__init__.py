"""Predict how people game a classifier, and train one that holds up.

Names load on first use, so that importing the package, or `prosf --help`, does not import JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prosf_jax import graph as graph
    from prosf_jax import society as society
    from prosf_jax.actions import Mahalanobis, Rules, Squared, Switching, WeightedL1
    from prosf_jax.agents import Population, Prospect, Rational
    from prosf_jax.app.estimator import StrategicClassifier
    from prosf_jax.evaluation import Metrics, Mismatch, evaluate, mismatch
    from prosf_jax.learning import (
        Fit,
        History,
        Play,
        Trained,
        baselines,
        fit_behaviour,
        repeated_play,
        train,
    )
    from prosf_jax.models import Linear
    from prosf_jax.models.mlp import MLP
    from prosf_jax.response import FiniteChoice, ProjectedGradient, Response, best_response
    from prosf_jax.stress import Audit, audit, gamed_scorer

__all__ = [
    "MLP",
    "Audit",
    "FiniteChoice",
    "Fit",
    "History",
    "Linear",
    "Mahalanobis",
    "Metrics",
    "Mismatch",
    "Play",
    "Population",
    "ProjectedGradient",
    "Prospect",
    "Rational",
    "Response",
    "Rules",
    "Squared",
    "StrategicClassifier",
    "Switching",
    "Trained",
    "WeightedL1",
    "audit",
    "baselines",
    "best_response",
    "evaluate",
    "fit_behaviour",
    "gamed_scorer",
    "mismatch",
    "repeated_play",
    "train",
]

_PACKAGES = (
    "agents",
    "actions",
    "models",
    "response",
    "evaluation",
    "learning",
    "graph",
    "society",
    "data",
    "stress",
)
_APART = {"MLP": "models.mlp", "StrategicClassifier": "app.estimator"}


def __getattr__(name: str) -> object:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _APART:  # They import flax and scikit-learn, which their neighbours do not need.
        return getattr(import_module(f"{__name__}.{_APART[name]}"), name)
    if name in __all__:
        # Each package imports only those before it, so this loads no more than is needed.
        for package in map(__getattr__, _PACKAGES):
            if hasattr(package, name):
                globals()[name] = getattr(package, name)
                return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
