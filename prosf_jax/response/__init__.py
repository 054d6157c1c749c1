"""What people do: their options, and the best of them."""

from prosf_jax.response.batch import Batch
from prosf_jax.response.best import Response, best_response
from prosf_jax.response.distances import distance
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.effort.travels import travel
from prosf_jax.response.levers.checks import SpotChecks
from prosf_jax.response.levers.perception import (
    LearntFromOthers,
    MisjudgedWeights,
    NoisyCutoff,
    Perception,
)
from prosf_jax.response.problem import check_model, validate
from prosf_jax.response.smooth import SmoothResponse, smooth_response
from prosf_jax.response.solver import Capabilities, Instance, Move, Options, Solver
from prosf_jax.response.solvers.finite import FiniteChoice
from prosf_jax.response.solvers.gradient.solver import ProjectedGradient

__all__ = [
    "Capabilities",
    "FiniteChoice",
    "Instance",
    "LearntFromOthers",
    "MisjudgedWeights",
    "Move",
    "NoisyCutoff",
    "Options",
    "ProjectedGradient",
    "Response",
    "SmoothResponse",
    "Solver",
    "SpotChecks",
    "best_response",
    "distance",
    "smooth_response",
    "travel",
]
