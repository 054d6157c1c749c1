"""What people do: their options, and the best of them."""

from prosf_jax.response.best import Response, best_response
from prosf_jax.response.solvers import FiniteChoice, ProjectedGradient

__all__ = ["FiniteChoice", "ProjectedGradient", "Response", "best_response"]
