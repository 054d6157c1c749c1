"""The distance to acceptance, which is all that most agents need to know of a model."""

from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.models import Model
from prosf_jax.response.boundary import signed_boundary
from prosf_jax.response.problem import check_finite, check_model, validate
from prosf_jax.response.solver import Instance, Solver, jit_unless_on_host


def distance(
    model: Model,
    x: ArrayLike,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    solver: Solver | None = None,
    *,
    candidates: ArrayLike | None = None,
) -> Array:
    """Each row's distance to acceptance, of shape (n,). Composes with `jit`, `vmap` and `grad`.

    For a rejected row it is the cost of the cheapest allowed move that is accepted, or `inf` if
    there is none. For an accepted row it is minus the cost of the cheapest rejected point, with
    bounds and directions set aside. A search gives the cheapest that it finds. `solver` and
    `candidates` are as in `best_response`.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis
        >>> distance(Linear([2.0], 0.0), [[-3.0], [1.0]], Mahalanobis([1.0])).tolist()
        [3.0, -1.0]
    """
    return signed_distance(check_instance(model, x, cost, rules, solver, candidates))


@jit_unless_on_host
def signed_distance(instance: Instance) -> Array:
    return _checks.nan_unless(instance._is_sound, signed_boundary(instance).cost)


def check_instance(
    model: Model,
    x: ArrayLike,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None,
    solver: Solver | None,
    candidates: ArrayLike | None = None,
) -> Instance:
    """For a question about moves alone, whoever might make them."""
    model, rows = check_model(model, x)
    check_finite(model, rows)
    return validate(model, rows, None, cost, rules, solver, candidates).instances(model, rows)[0]
