"""Populations at any reach, and the rates that they leave a model with."""

from dataclasses import replace

import numpy as np
from scipy.stats import binomtest

from prosf_jax.agents import Population, Prospect, Rational
from prosf_jax.evaluation.metrics import summarise
from prosf_jax.response.effort.horizon import horizon
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.responses import Fates, TypedResponse
from prosf_jax.tabular.model import Assumptions

MULTIPLES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
"""Of the assumed reach, for a sweep."""


def scale_reach(population: Population, multiple: float) -> Population:
    """The same people, with their reach multiplied."""
    agents = []
    for agent in population.agents:
        assert isinstance(agent, Rational | Prospect)
        exponent = agent.beta if isinstance(agent, Prospect) else 1
        agents.append(replace(agent, cost_weight=agent.cost_weight / multiple**exponent))
    return Population(zip(population.shares, agents, strict=True))


def over_range(people: Population, assumptions: Assumptions) -> Population:
    """The same people at each of the assumed reaches in turn, in equal shares."""
    if assumptions.reach_range is None:
        return people
    multiples = [max(reach / assumptions.reach, 1e-9) for reach in assumptions.reaches]
    agents = [agent for own in multiples for agent in scale_reach(people, own).agents]
    shares = np.tile(np.array(people.shares), len(multiples)) / len(multiples)
    return Population(zip(shares.tolist(), agents, strict=True))


def furthest(regimes: dict[str, Population]) -> Population:
    """Every type, at the greatest reach of a sweep."""
    agents = [agent for people in regimes.values() for agent in people.agents]
    return scale_reach(Population([(1 / len(agents), own) for own in agents]), MULTIPLES[-1])


def rate_bounds(
    found: TypedResponse, people: Population, favourable: np.ndarray
) -> dict[str, list[float]]:
    """The rates as they were found, and if everyone got in who is not proved to stay out."""
    response, limits = found.response, np.array([horizon([own])[0] for own in people.agents])
    unproved = ~response.certified & ~response.accepted & (response.lower_bound < limits)
    doubt, shown = unproved @ found.shares, rates(found, favourable)
    changes = {
        "accuracy": (-doubt @ ~favourable / len(doubt), doubt @ favourable / len(doubt)),
        "false_acceptance_rate": (0, doubt[~favourable].mean()),
        "false_rejection_rate": (-doubt[favourable].mean(), 0),
    }
    return {name: np.clip(np.add(shown[name], own), 0, 1).tolist() for name, own in changes.items()}


def rates(found: TypedResponse, favourable: np.ndarray) -> dict[str, float]:
    """The fields of `Metrics`, less those that need an anticipation or an unbounded search."""
    outcomes = found.outcomes(favourable)
    metrics = vars(summarise(outcomes, outcomes, favourable))
    left_out = "ode", "ude", "social_burden", "no_recourse"
    return {name: float(value) for name, value in metrics.items() if name not in left_out}


def interval(share: float, count: int) -> list[float]:
    """Wilson's 95% interval. It covers the sampling of rows, not the assumptions."""
    found = binomtest(min(round(share * count), count), count).proportion_ci(method="wilson")
    return [min(float(found.low), share), max(float(found.high), share)]


def sweep(
    encoded: EncodedModel, people: Population, favourable: np.ndarray, reach: float
) -> dict[str, list[float]]:
    found = [_fates_at(encoded, people, favourable, multiple) for multiple in MULTIPLES]
    return {
        "reach": [reach * multiple for multiple in MULTIPLES],
        "accuracy": [own.accuracy for own in found],
        "false_acceptance_rate": [own.false_acceptance_rate for own in found],
    }


def _fates_at(
    encoded: EncodedModel, people: Population, favourable: np.ndarray, multiple: float
) -> Fates:
    return encoded.fates(scale_reach(people, multiple), favourable).averaged(people.shares)


def breaking_multiple(
    encoded: EncodedModel,
    people: Population,
    favourable: np.ndarray,
    swept: list[float],
    limit: float,
) -> float | None:
    """The multiple of the reach at which the false acceptance rate passes `limit`, to 1%.

    It is 0 if no gaming is needed for that, and None if the sweep never gets there.
    """
    if encoded.accepted[~favourable].mean() > limit:
        return 0.0
    over = [index for index, rate in enumerate(swept) if rate > limit]
    if not over:
        return None
    low, high = (1e-4, *MULTIPLES)[over[0]], MULTIPLES[over[0]]
    while high > 1.01 * low:
        middle = (low * high) ** 0.5
        rate = _fates_at(encoded, people, favourable, middle).false_acceptance_rate
        low, high = (low, middle) if rate > limit else (middle, high)
    return high
