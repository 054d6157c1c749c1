"""What people do: their options, and the best of them."""

from prosf_jax.response.best import Response, best_response

__all__ = ["Response", "best_response"]
