"""`fit_behaviour`: Eq. 15 by maximum likelihood, and a comparison of kinds of agent."""

import warnings
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import cast
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Population, Prospect, take
from prosf_jax.agents.agent import is_uniform
from prosf_jax.learning.fitting.estimation import maximise, mean_log_likelihood
from prosf_jax.learning.fitting.likelihood import NUISANCE, Behaviour
from prosf_jax.learning.fitting.observed import Observed, along_paths, among_candidates
from prosf_jax.models import Model
from prosf_jax.response import FiniteChoice, Instance, ProjectedGradient, check_model, validate
from prosf_jax.response.best import respond_by_type
from prosf_jax.response.boundary import prepared


@dataclass(frozen=True)
class HeldOut:
    """How well one kind of agent predicts rows that it was not fitted on.

    Attributes:
        log_likelihood: The mean per row; higher is better.
        deviation: The mean Euclidean distance from the predicted row to the observed one
            (Appendix H); lower is better.
    """

    log_likelihood: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Fit:
    """Behaviour estimated from every row.

    Attributes:
        agent: The fitted prospect agent.
        tau: The sharpness of its choices (Eq. 58).
        population: The fitted mixture, or `agent` alone, ready for `train`.
        rational_share: The share of rational agents; 0 without a mixture.
        estimates: Every fitted parameter by name.
        standard_errors: Likewise; infinite for one that has no effect on these data.
        unidentified: The parameters that the data say next to nothing about.
        at_limit: Those that ended at an end of their range, where intervals are not reliable.
        log_likelihood: The mean per row.
        comparison: For "baseline", "rational", "prospect" and "mixture", a `HeldOut`; empty if no
            rows were held out.
        unexplained: The share of the observed movement that no candidate accounts for.
        converged: Whether every fit reached a maximum, and any search its tolerance.
    """

    agent: Prospect
    tau: float
    population: Population
    rational_share: float
    estimates: dict[str, float]
    standard_errors: dict[str, float]
    unidentified: tuple[str, ...]
    at_limit: tuple[str, ...]
    log_likelihood: float
    comparison: dict[str, HeldOut]
    unexplained: float
    converged: bool


def fit_behaviour(
    model: Model,
    x: ArrayLike,
    candidates: ArrayLike | None = None,
    chosen: ArrayLike | None = None,
    cost: Cost | None = None,
    *,
    cost_weight: float,
    noise: float | None,
    bins: int = 5,
    after: ArrayLike | None = None,
    rules: Rules | None = None,
    mixture: bool | None = None,
    held_out: float | None = None,
    key: Array | None = None,
    solver: ProjectedGradient | None = None,
) -> Fit:
    """Estimate alpha, beta, kappa, gamma and tau from how people answered `model`.

    Give either `candidates` and `chosen`, or `after`.

    Args:
        model: The classifier that people faced.
        x: The (n, d) rows before they moved.
        candidates: All that each row chose among, of shape (n, m, d) or (m, d). Staying is an
            option only if the row itself is one of them.
        chosen: The (n,) indices of the candidates that were taken.
        cost: What a move costs. It is required.
        cost_weight: The paper's lambda, which is held fixed since it trades off against kappa.
        noise: How people form beliefs, as in `Prospect`.
        bins: Levels of the reference point.
        after: The (n, d) rows afterwards. Candidates are then built on each row's cheapest path.
        rules: What may change. Candidates that break them are not on offer.
        mixture: Also fit a share of rational agents. By default, only with `after`.
        held_out: The share of rows to compare kinds of agent on, or 0 to skip that. By default 0.2
            with `after` and 0 without. The estimates always use every row.
        key: Draws those rows; seed 0 by default.
        solver: With `after`, the search to use where there is no exact solver.

    Examples:
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x, menu = np.linspace(-3, 1, 200)[:, np.newaxis], np.array([[0.0], [1.0], [2.0]])
        >>> chosen = np.random.default_rng(0).choice(3, 200, p=[0.2, 0.5, 0.3])
        >>> menus = x[:, np.newaxis] + menu[np.newaxis]
        >>> model, cost = psf.Linear([2.0], 0.0), psf.Mahalanobis([1.0])
        >>> fit = psf.fit_behaviour(model, x, menus, chosen, cost, cost_weight=0.1, noise=None)
        >>> sorted(fit.estimates)
        ['alpha', 'beta', 'gamma', 'kappa', 'tau']
    """
    if cost is None:
        raise TypeError("fit_behaviour needs a cost, such as cost=Mahalanobis.from_data(x)")
    if (candidates is None) != (chosen is None) or (candidates is None) == (after is None):
        raise ValueError("give either candidates and chosen, or after")
    if solver is not None and (after is None or not isinstance(solver, ProjectedGradient)):
        raise TypeError(f"solver must be a ProjectedGradient, and goes with after; got {solver!r}")
    if not isinstance(mixture, bool | None):
        raise TypeError(f"mixture must be True, False or None; got {mixture!r}")
    assumed = Prospect(cost_weight=cost_weight, noise=noise, bins=bins)
    if not is_uniform(assumed):
        raise ValueError("cost_weight and noise must be single numbers, the same for every row")
    leaps = after is not None
    mixed = leaps if mixture is None else mixture
    behaviour = Behaviour("mixture" if mixed else "prospect", leaps, assumed)
    if held_out is None:
        held_out = 0.2 if leaps else 0.0
    _checks.number("held_out", held_out, high=0.9)
    key = _checks.optional_key(key, "to hold out rows")

    with jax.enable_x64(True):
        model, rows = check_model(model, x)
        _checks.require_finite("x", rows)
        if len(rows) == 0:
            raise ValueError("x has no rows")
        model, rows = check_model(model, cast(rows, float))
        search = solver if leaps else FiniteChoice()
        problem = validate(model, rows, assumed, cost, rules, search, candidates)
        # Stops are placed by the distance to the boundary, whatever the agent believes.
        instance = prepared(problem.instances(model, rows)[0], [replace(assumed, noise=1.0)])
        if leaps:
            observed = along_paths(instance, assumed, after)
        else:
            observed = among_candidates(instance, assumed, chosen)
        if not (observed.moved & np.asarray(observed.choices.chosen)).any():
            raise ValueError(
                "no row moved in a way that the rules allow and that raises its chance of "
                "acceptance, so there is no behaviour to fit"
            )
        estimate = maximise(behaviour, behaviour.ranges, observed.choices)
        comparison: dict[str, HeldOut] = {}
        converged = estimate.converged
        if held_out > 0:
            comparison, all_converged = _compare(behaviour, instance, observed, held_out, key)
            converged &= all_converged
    if not converged:
        warnings.warn("fit_behaviour stopped short of a maximum", RuntimeWarning, stacklevel=2)
    if observed.unsolved:
        message = f"fit_behaviour could not finish its search for {observed.unsolved} rows; "
        message += "pass a ProjectedGradient with more steps as solver"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return Fit(
        agent=behaviour.prospect(estimate.values),
        tau=estimate.values["tau"],
        population=behaviour.population(estimate.values),
        rational_share=estimate.values.get("rational_share", 0.0),
        estimates=estimate.values,
        standard_errors=estimate.standard_errors,
        unidentified=tuple(name for name in estimate.unidentified if name not in NUISANCE),
        at_limit=tuple(name for name in estimate.at_limit if name not in NUISANCE),
        log_likelihood=estimate.log_likelihood,
        comparison=comparison,
        unexplained=observed.unexplained,
        converged=converged and not observed.unsolved,
    )


def _compare(
    behaviour: Behaviour, instance: Instance, observed: Observed, share: float, key: Array
) -> tuple[dict[str, HeldOut], bool]:
    """Each kind, fitted on some rows and judged on the rest; and whether every fit converged."""
    order = np.asarray(jax.random.permutation(key, len(instance.x)))
    held, kept = np.split(order, [round(share * len(order))])
    if not (len(held) and len(kept)):
        raise ValueError(f"held_out={share} cannot divide {len(order)} rows in two; pass 0")

    def deviation(predicted: Array) -> float:
        return float(np.linalg.norm((np.asarray(predicted) - observed.after)[held], axis=1).mean())

    comparison = {"baseline": HeldOut(_at_random(observed, kept, held), deviation(instance.x))}
    converged = True
    for kind in "rational", "prospect", "mixture":
        rival = replace(behaviour, kind=kind)
        estimate = maximise(rival, rival.ranges, take(observed.choices, kept))
        converged &= estimate.converged
        people = rival.population(estimate.values)
        response = respond_by_type([instance] * len(people.agents), cast(people, float))
        by_type = np.asarray(response.features).swapaxes(0, 1)
        comparison[kind] = HeldOut(
            mean_log_likelihood(rival, estimate.values, take(observed.choices, held)),
            float(np.dot(np.array(people.shares), list(map(deviation, by_type)))),
        )
    return comparison, converged


def _at_random(observed: Observed, kept: np.ndarray, held: np.ndarray) -> float:
    """The log-likelihood if rejected and accepted rows each move at one rate, to any option."""
    choices = jax.device_get(observed.choices)
    moves = choices.available & observed.moved
    stays = choices.available & ~observed.moved
    movers = (choices.chosen & moves).any(axis=1)
    accepted = choices.before[:, 0] >= 0
    has_choice = moves.any(axis=1) & stays.any(axis=1)
    groups = (kept[has_choice[kept] & (accepted[kept] == side)] for side in (False, True))
    # One more mover and one more stayer keep each rate away from 0 and 1.
    rates = np.array([(movers[group].sum() + 1) / (len(group) + 2) for group in groups])
    rate = np.where(has_choice, rates[accepted.astype(int)], moves.any(axis=1))
    alike = np.where(movers[:, np.newaxis], moves, stays)
    chance = np.where(movers, rate, 1 - rate) * (choices.chosen & alike).sum(1) / alike.sum(1)
    return float(np.log(chance[held]).mean())
