"""The paper's theory of behavioural mismatch (Section 4, Appendices B to E), measured."""

from dataclasses import dataclass

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.agents.population import as_population
from prosf_jax.models import Model
from prosf_jax.response import RandomDraws, Response, Solver, check_model, validate
from prosf_jax.response.best import respond_by_type
from prosf_jax.response.problem import check_finite


@dataclass(frozen=True)
class Departure:
    """A set of agents who do not act as anticipated. Rates within an empty set are 0.

    Attributes:
        share: Of all agents.
        disagreement: The share of them whose decision is not the anticipated one, tau.
        anticipated_error: The error on them had they acted as anticipated, epsilon.
        gap: Their real error, less that one.
        bound: `disagreement - 2 * anticipated_error`, which `gap` is at least (Eqs. 29 and 39).
        remainder: What all other agents add to the whole gap in error. Eqs. 30 and 40 leave it
            out, so they can fail when it is negative.
    """

    share: float
    disagreement: float
    anticipated_error: float
    gap: float
    bound: float
    remainder: float


@dataclass(frozen=True)
class Mismatch:
    """What it costs a classifier that people differ from those it anticipated.

    Attributes:
        deployment_error: Its error on the real responses (Eq. 4).
        anticipated_error: Its error on the anticipated ones.
        abstention: Those who were expected to move, and stay (Eq. 23).
        overshoot: Those who were expected to move, and pay more for a higher score (Eq. 34).
        total_variation: Between the real and the anticipated distribution of moved rows and labels.
            Rows that differ at all count as apart, so it says most when features are discrete.
        excess_risk: Among all classifiers of those moved rows, the worst real error of one that is
            best for the anticipated distribution, less the least real error. By Eq. 47 it is at
            most twice `total_variation`.
        unconverged: The share whose real or anticipated response missed the solver's tolerance.
    """

    deployment_error: float
    anticipated_error: float
    abstention: Departure
    overshoot: Departure
    total_variation: float
    excess_risk: float
    unconverged: float


def mismatch(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    *,
    anticipated: Agent,
    rules: Rules | None = None,
    key: Array | None = None,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
) -> Mismatch:
    """Compare how `population` answers `model` with how one `anticipated` type would.

    The arguments are those of `evaluate`. The result is worked out on the host, so not under `jit`.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> timid, bold = Rational(cost_weight=4.0), Rational(cost_weight=1.0)
        >>> problem = Linear([1.0], 0.0), [[-3.0], [-1.0], [1.0], [2.0]], [0, 1, 1, 1]
        >>> mismatch(*problem, timid, Mahalanobis([1.0]), anticipated=bold).abstention.share
        0.25
    """
    if isinstance(anticipated, Population) and len(anticipated.agents) > 1:
        reason = "so that each row has one expected move"
        raise ValueError(f"anticipated must be one type of agent, {reason}")
    model, rows = check_model(model, x)
    check_finite(model, rows)
    favourable = np.asarray(_checks.labels(y, len(rows)))
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))

    def answers(agents: Agent | Population) -> tuple[Response, np.ndarray]:
        """The responses with shape (types, n), and the weight of each."""
        problem = validate(model, rows, as_population(agents), cost, rules, solver, candidates)
        response = respond_by_type(problem.prepare(model, rows), problem.population, draws)
        shares = np.array(problem.population.shares, float)
        weights = np.outer(shares / shares.sum(), np.full(len(rows), 1 / len(rows)))
        return jax.tree.map(lambda leaf: np.swapaxes(np.asarray(leaf), 0, 1), response), weights

    real, weights = answers(population)
    expected, equal_weights = answers(anticipated)
    wrong = real.accepted != favourable
    foreseen = expected.accepted != favourable
    gaps = wrong.astype(float) - foreseen

    def departure(members: ArrayLike) -> Departure:
        inside = weights * members
        share = float(inside.sum())
        events = real.accepted != expected.accepted, foreseen, gaps
        tau, epsilon, gap = (float((inside * event).sum() / (share or 1)) for event in events)
        remainder = float(((weights - inside) * gaps).sum())
        return Departure(share, tau, epsilon, gap, tau - 2 * epsilon, remainder)

    further = (real.cost > expected.cost) & (real.score > expected.score)
    variation, excess = _risks(real, weights, expected, equal_weights, favourable)
    return Mismatch(
        deployment_error=float((weights * wrong).sum()),
        anticipated_error=float((equal_weights * foreseen).sum()),
        abstention=departure(expected.moved & ~real.moved),
        overshoot=departure(expected.moved & further),
        total_variation=variation,
        excess_risk=excess,
        unconverged=float((weights * ~(real.converged & expected.converged)).sum()),
    )


def _risks(
    real: Response, weights: np.ndarray, expected: Response, equal: np.ndarray, y: np.ndarray
) -> tuple[float, float]:
    """The total variation and the excess risk, from the mass of each label at each point."""
    # Adding zero gives -0.0 the same bytes as 0.0.
    points = np.concatenate([real.features, expected.features]) + 0.0
    rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[2]}").ravel()
    distinct, place = np.unique(rows, return_inverse=True)
    cells = 2 * place.reshape(points.shape[:2]) + y
    actual = np.bincount(cells[:-1].ravel(), weights.ravel(), 2 * len(distinct)).reshape(-1, 2)
    assumed = np.bincount(cells[-1], equal.ravel(), 2 * len(distinct)).reshape(-1, 2)
    # Accepting errs on label 0 and rejecting on label 1. Either is optimal at a tie.
    lean = assumed[:, 1] - assumed[:, 0]
    risk = np.select([lean > 0, lean < 0], [actual[:, 0], actual[:, 1]], actual.max(axis=1))
    return float(np.abs(actual - assumed).sum() / 2), float((risk - actual.min(axis=1)).sum())
