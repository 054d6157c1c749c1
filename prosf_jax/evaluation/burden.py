"""The social burden of Milli et al.: what the deserving would have to pay to be accepted."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.models import Model
from prosf_jax.response import Solver
from prosf_jax.response.boundary import way_in_cost
from prosf_jax.response.distances import check_instance


def social_burden(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    *,
    cap: Parameter = np.inf,
    solver: Solver | None = None,
) -> Array:
    """The mean of `clip(distance, 0, cap)` over the rows whose label `y` is 1.

    It is the cost that they would need, whether or not they pay it. It is differentiable, so it
    serves as a penalty. Where rules can leave a row with no way in, give a `cap`: the mean would
    be infinite without one.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis
        >>> x, y = [[-5.0], [-3.0], [1.0]], [0, 1, 1]
        >>> float(social_burden(Linear([1.0], 0.0), x, y, Mahalanobis([1.0])))
        1.5
    """
    instance = check_instance(model, x, cost, rules, solver)
    _checks.require("cap", cap, "above 0", lambda v: v > 0)
    deserving = _checks.labels(y, len(instance.x))
    needed = jnp.minimum(way_in_cost(instance, cap), cap)
    return divide(jnp.where(deserving, needed, 0.0).sum(), jnp.sum(deserving, dtype=needed.dtype))
